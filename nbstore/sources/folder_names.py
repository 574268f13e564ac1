"""What a mail folder is for, and which category it holds."""

from collections.abc import Mapping

from nbstore.roles import Roles

INBOX, JUNK, ARCHIVE, NO_VOTE = "INBOX", "Junk", "Archive", "no vote"
_USUAL_NAMES = {
    JUNK: "junk|spam|junk e-mail|junk email|junk mail|junk-e-mail|bulk mail|courrier indésirable"
    "|indésirables|correo no deseado|posta indesiderata|ongewenste e-mail|спам|垃圾邮件|迷惑メール",
    ARCHIVE: "archive|archives|archiv|archivo|archivio|archief",
    NO_VOTE: "trash|bin|deleted|deleted items|deleted messages|drafts|draft|templates|outbox|unsure"
    "|unsent messages|sent|sent items|sent mail|sent-mail|sent messages|all mail"
    "|papierkorb|gelöschte elemente|gesendet|gesendete elemente|gesendete objekte|entwürfe"
    "|corbeille|éléments supprimés|envoyés|éléments envoyés|brouillons|papelera|enviados"
    "|borradores|cestino|posta inviata|bozze|prullenbak|verzonden|concepten"
    "|корзина|отправленные|черновики|已删除|已发送|草稿箱|ゴミ箱|送信済み|下書き",
}
_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split("|")}


def role_of(folder: str) -> str | None:
    """What a mail folder such as `Archive/2020` is for, going by its name."""
    names = folder.casefold().split("/")
    if names == ["inbox"]:
        return INBOX
    if names[0] in ("[gmail]", "[google mail]") and names[1:]:
        return _ROLES.get(names[1], NO_VOTE)  # the rest of these are views of other folders
    return _ROLES.get(names[1] if names[0] == "inbox" else names[0])


def category_of(
    folder: str, mapping: Mapping[str, str], roles: Roles, role: str | None = None
) -> str | None:
    """The category of a mail folder, or None if it is left out.

    The stored mapping decides. Otherwise the inbox and archives are ham, Junk is spam, and any
    other folder is the category of its own name.
    """
    role = role or role_of(folder)
    for name in folder, role or folder:
        if name in mapping:
            return mapping[name] or None
    usual = {INBOX: roles.ham, ARCHIVE: roles.ham, JUNK: roles.spam, NO_VOTE: None}
    return usual[role] if role else folder
