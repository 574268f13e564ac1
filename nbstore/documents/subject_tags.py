"""The verdicts that other filters write into a subject, such as `[SPAM 5.3]` or `***SPAM***`."""

import re

_WORDS = "spam|junk|bulk|virus|phishing|ham|unsure"
_DOUBT = "possible|possibly|probable|probably|suspected|suspect|likely|maybe|potential|not"
_GRADE = "assassin|score|level|high|medium|med|low|mail|suspected|detected"
_VERDICT = rf"(?:(?:{_DOUBT})[ -])?(?:{_WORDS})(?:[ :=_-]{{0,3}}(?:{_GRADE}))?"
_SCORE = r"[\d\s.,:=/%?!*#()+-]{0,24}"
_MAY_HAVE_TAG = re.compile(_WORDS)
# Left to `re` to compile on first use: few subjects get this far.
_TAG = (
    rf"(?i)[\[{{(<][* ]{{0,6}}{_VERDICT}{_SCORE}[\]}})>]:?"
    rf"|[*+#=?]{{1,8}} ?{_VERDICT}{_SCORE}[*+#=?]{{1,8}}(?: ?\([\d./]{{1,12}}\))?"
    rf"|^{_VERDICT}:"
)


def without_tags(subject: str) -> str:
    if _MAY_HAVE_TAG.search(subject.lower()):
        return re.sub(_TAG, "", subject.strip()).strip()
    return subject
