"""The server as a process: its socket, its limits, and what it survives."""

import os
import random
import signal
import socket
import stat
import struct
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import pytest

from nbstore import Mail, Store
from nbstore.storage import access_to
from scripts.servers.spamd import Served, everything_from, request
from tests.spamd.test_service import AS_SPAM, HAM, SPAM, train
from tests.support import message, nbstore, one_line, views

PING = b"PING SPAMC/1.5\r\n\r\n"
CHECK = request("CHECK", SPAM)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "store.db"
    with Store(path) as store:
        train(store)
    return path


@pytest.fixture
def serve(tmp_path, trained):
    """Starts a server, on the same socket each time unless it is given a port."""

    def start(*arguments, db=trained, **more):
        place = () if "--port" in arguments else ("--socket", tmp_path / "s")
        return stack.enter_context(Served(tmp_path / "log", "--db", db, *place, *arguments, **more))

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def server(tmp_path_factory, trained):
    limits = "--max-connections", 4, "--max-size", 5_000_000, "--timeout", 600
    log = tmp_path_factory.mktemp("server") / "log"
    with Served(log, "--db", trained, "--port", 0, *limits) as served:
        yield served


def test_by_default_only_its_owner_can_connect_and_systemd_is_told(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "n"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "n"))
        systemd.settimeout(60)
        with Served(tmp_path / "log", "--db", trained, umask=0) as served:
            assert systemd.recv(100) == b"READY=1"
            assert served.address == str(tmp_path / "nbstore" / "spamd.sock")
            assert stat.S_IMODE(os.stat(served.address).st_mode) == 0o600
            assert b"PONG" in served.ask(PING)


def test_a_port_is_on_loopback_and_is_not_shared(server, trained):
    host, port = server.address
    assert host == "127.0.0.1"
    done = nbstore("serve", "--db", trained, "--port", port, code=os.EX_UNAVAILABLE)
    assert "already in use" in one_line(done)


def test_a_live_socket_or_a_file_is_left_alone(trained, tmp_path):
    (tmp_path / "file").write_text("precious")
    with socket.create_server(str(tmp_path / "live"), family=socket.AF_UNIX):
        for name, cause in ("live", "a server is listening"), ("file", "is no socket"):
            done = nbstore("serve", "--db", trained, "--socket", tmp_path / name, code=69)
            assert cause in one_line(done)
    assert (tmp_path / "live").is_socket()
    assert (tmp_path / "file").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--socket", "s", "--port", "0"], os.EX_USAGE, "not both"),
        (["--host", "127.0.0.1"], os.EX_USAGE, "add --port"),
        (["--max-models", "5"], os.EX_USAGE, "add --per-user"),
        (["--db", "typo.db"], os.EX_NOINPUT, "no store"),
        (["--model", "typo", "--per-user"], os.EX_NOINPUT, "no model"),
    ],
)
def test_a_mistake_stops_it_from_starting(trained, tmp_path, arguments, code, cause):
    done = nbstore("--db", trained, "serve", *arguments, code=code, cwd=tmp_path)
    assert cause in one_line(done)
    assert not os.listdir(tmp_path)


def test_slow_clients_make_way_for_others(server):
    with ExitStack() as stack:
        slow = [stack.enter_context(server.connect()) for _ in range(6)]
        for client in slow:
            client.sendall(CHECK[:-5])
        assert b"Spam: True" in server.ask(CHECK)
        assert server.logged("it was slow while others waited")
        slow[-1].sendall(CHECK[-5:])
        assert b"Spam: True" in everything_from(slow[-1])


def test_a_crowd_waits_its_turn_and_each_gets_its_own_message(server):
    messages = [message("ham", number) for number in range(200)]
    with ThreadPoolExecutor(20) as pool:
        replies = pool.map(server.ask, (request("PROCESS", raw) for raw in messages))
    assert all(map(bytes.endswith, replies, messages))


def test_a_client_that_sends_too_much_is_told_so(server):
    assert server.ask(request("PROCESS", b"x" * 9_000_000)) == b"SPAMD/1.0 65 EX_DATAERR\r\n"
    assert server.logged("raise --max-size")


def test_rubbish_and_hangups_leave_it_running(server):
    assert server.ask(b"\x1b[2J private words\r\n") == b"SPAMD/1.0 76 EX_PROTOCOL\r\n"
    with server.connect() as client:
        client.sendall(CHECK[:-5])
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert server.logged("it hung up")
    server.ask(request("CHECK", message(body="private words", Message_ID="<\x1b[2J\n odd>")))
    assert r"message-id='<\x1b[2J\n odd>'" in server.logged("odd")
    assert "private" not in server.log.read_text()


def test_a_client_past_the_timeout_is_cut_and_its_half_message_is_not_learned(serve, trained):
    served, before = serve("--timeout", 0.5), views(trained)
    with served.connect() as client:
        client.sendall(b"TELL SPAMC/1.0\r\nMessage-class: spam\r\nSet: local\r\n\r\n" + SPAM)
        assert everything_from(client) == b""
    assert served.logged("raise --timeout")
    assert views(trained) == before


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_the_request_in_hand_finish(serve, number):
    served = serve()
    with served.connect() as client:
        client.sendall(CHECK[:-5])
        served.ask(PING)  # connections are accepted in order
        served.process.send_signal(number)
        with suppress(OSError):  # until it takes no new clients
            while served.ask(PING):
                pass
        client.sendall(CHECK[-5:])
        assert b"Spam: True" in everything_from(client)
    assert served.process.wait(60) == 0
    assert not os.path.exists(served.address)


def test_it_sees_other_training_and_checks_while_a_tell_waits(serve, store, db):
    train(store, ham="spam", spam="ham")
    served = serve("--timeout", 600, db=db)
    assert b"Spam: False" in served.ask(CHECK)
    train(store)
    with served.connect() as teller:
        with access_to(store).writing():
            teller.sendall(request("TELL", SPAM, *AS_SPAM))
            for _ in range(20):
                assert b"Spam: True" in served.ask(CHECK)
        assert b"DidSet: local" in everything_from(teller)
    assert store.categories() == {"ham": 40, "spam": 41}


def tell_all(served, messages, disaster=None, after=0):
    """Teach these as spam, with a disaster after some of them. Returns those not confirmed."""

    def tell(raw):
        with suppress(OSError):
            return b"DidSet" in served.ask(request("TELL", raw, *AS_SPAM))

    with ThreadPoolExecutor(4) as pool:
        tells = [pool.submit(tell, raw) for raw in messages]
        if disaster:
            assert tells[after].result()
            disaster()
    return [raw for raw, told in zip(messages, tells, strict=True) if not told.result()]


def views_with(spam):
    with Store(":memory:") as store:
        train(store).learn_many((Mail(raw), "spam") for raw in spam)
        return views(store)


def test_it_rides_out_a_restart_of_postgres_during_tells(serve, postgres):
    url, spam = postgres.new_database(), [message("spam", n) for n in range(40, 80)]
    with Store(url) as store:
        train(store)
    served = serve(db=url.replace("postgres@", "postgres:hunter2@"))
    unconfirmed = tell_all(served, spam, postgres.stop, after=3)
    try:
        for data in request("PROCESS", HAM), request("TELL", SPAM, *AS_SPAM):
            assert served.ask(data) == b"SPAMD/1.0 75 EX_TEMPFAIL\r\n"
    finally:
        postgres.start()
    assert b"Spam: True" in served.ask(CHECK)
    assert not tell_all(served, unconfirmed)
    assert views(url) == views_with(spam)
    assert served.logged("TELL failed: cannot reach the store")
    assert "hunter2" not in served.log.read_text()


def test_sigkill_during_tells_loses_and_doubles_nothing(serve, store, db):
    train(store)
    chance, spam, unconfirmed = random.Random(0), [message("spam", n) for n in range(40, 80)], []
    for batch in spam[:20], spam[20:]:
        served = serve(db=db)  # over the socket file that the last one left
        unconfirmed += tell_all(served, batch, served.process.kill, after=chance.randrange(10))
        served.process.wait()
    assert not tell_all(serve(db=db), unconfirmed)
    assert views(store) == views_with(spam)


def test_large_messages_take_turns_while_small_ones_pass(tmp_path):
    with Store(db := tmp_path / "store.db") as store:
        train(store)
    large = request("CHECK", SPAM + b"cheap pills\n" * 80_000)
    options = "--db", db, "--socket", tmp_path / "s", "--max-size", 1_000_000
    with Served(tmp_path / "log", *options) as server, ThreadPoolExecutor() as pool:
        first, second = server.connect(), server.connect()
        with first, second:
            for holder in first, second:
                holder.sendall(large[:-10])
            third = pool.submit(server.ask, large)
            assert b"Spam: True" in server.ask(request("CHECK", SPAM))
            assert not wait([third], timeout=0.5).done
            first.sendall(large[-10:])
            assert b"Spam: True" in third.result(60)
