"""The usual names of a mailbox's special folders.

No such list is complete. A folder that is not on it is judged by what it holds.
"""

import re

INBOX, JUNK, ARCHIVE, SENT, LEFT_OUT = "INBOX", "Junk", "Archive", "Sent", "left out"
_USUAL_NAMES = {
    JUNK: "junk|spam|junk e-mail|junk email|junk mail|junk-e-mail|bulk mail|courrier indésirable"
    "|indésirables|correo no deseado|posta indesiderata|ongewenste e-mail|lixo eletrônico"
    "|wiadomości-śmieci|skräppost|спам|垃圾邮件|迷惑メール",
    ARCHIVE: "archive|archives|archiv|archivo|archivio|archief|archiwum|arquivo|arkiv|архив",
    SENT: "sent|sent items|sent mail|sent-mail|sent messages|gesendet|gesendete elemente"
    "|gesendete objekte|envoyés|éléments envoyés|messages envoyés|enviados|elementos enviados"
    "|itens enviados|e-mails enviados|posta inviata|inviata|verzonden|verzonden items"
    "|verzonden berichten|wysłane|elementy wysłane|odeslané|odeslaná pošta|skickat|sendt"
    "|lähetetyt|gönderilenler|отправленные|已发送|已发邮件|送信済み|送信済みメール",
    LEFT_OUT: "trash|bin|deleted|deleted items|deleted messages|drafts|draft|templates|outbox"
    "|unsure|unsent messages|all mail|papierkorb|gelöschte elemente|entwürfe|corbeille"
    "|éléments supprimés|brouillons|papelera|borradores|cestino|bozze|prullenbak|concepten"
    "|kosz|lixeira|itens excluídos|koš|papperskorg|papirkurv|roskakori|çöp kutusu"
    "|корзина|черновики|已删除|草稿箱|ゴミ箱|下書き"
    # Microsoft 365 lists these beside the mail.
    "|calendar|contacts|tasks|journal|sync issues|conversation history",
}
_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split("|")}
_GMAIL = ("[gmail]", "[google mail]")
_LEVEL = re.compile("[/.]")  # offlineimap joins levels with dots


def role_of(folder: str) -> str | None:
    """What a folder such as `Archive/2020` is for, going by its name."""
    top, *below = _LEVEL.split(folder.casefold())
    if top == "inbox" and not below:
        return INBOX
    if top in _GMAIL and below:
        return _ROLES.get(below[0], LEFT_OUT)  # the rest of these are views of other folders
    if top == "inbox":
        top, *below = below
    role = _ROLES.get(top)
    # What was Junk or Trash before it was put away is no part of the folder that holds it.
    is_put_away = any(_ROLES.get(level) in (JUNK, LEFT_OUT) for level in below)
    if is_put_away and role != JUNK:
        return LEFT_OUT
    return SENT if role != LEFT_OUT and SENT in map(_ROLES.get, below) else role


def parents_of(folder: str) -> list[str]:
    """The folders above this one, the nearest first."""
    return [folder[: found.start()] for found in _LEVEL.finditer(folder)][::-1]
