# Sourced by the other scripts: `environment NAME EXTRAS` makes .venv-NAME in the checkout, with
# nbstore and those extras in it, and puts it first on the PATH.
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

environment() {
    venv="$root/.venv-$1"
    if ! cmp -s "$root/pyproject.toml" "$venv/installed.toml"; then
        echo "Installing into $venv" >&2
        "${PYTHON:-python3}" -m venv "$venv"
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root$2"
        cp "$root/pyproject.toml" "$venv/installed.toml"
    fi
    PATH="$venv/bin:$PATH"
}
