"""This module lays a rule set's clauses out in one voice, among the remarks that such a writer would add.

A remark gives a motive, some history or a doubt. It is chosen by what the strategy contains, and never says
how to trade.
"""

import re
from itertools import count

from backcheck.grammars.single._model import RuleSet
from backcheck.grammars.single.voices._clause import Clause
from backcheck.grammars.single.voices._clauses import clauses_of
from backcheck.grammars.single.voices._registry import Voice
from backcheck.grammars.single.voices._words import Words

# A sentence starts a line, perhaps after a bullet or a heading's mark, or follows another sentence.
_SENTENCE_START = re.compile(r"(^(?:[-*#]+ *)*|[.?!]\** +|^\(?\d+\) )([a-z])", re.MULTILINE)
# Templates write "a~" for an article whose next word they do not know.
_ARTICLE_BEFORE_VOWEL_SOUND = re.compile(r"\ba~(?= (?:[aei8]|o(?!ne)|hour))")
_PAGE_REMARKS = ("history", "doubt", "request")


def words_for(rules: RuleSet, voice: Voice, seed: int, *, is_brief: bool) -> Words:
    """Return the voice's words, with the cases of its phrases chosen to suit the rules."""
    sides = "long" if rules.long else "short"
    cases = {
        "brief" if is_brief else "full",
        "both" if len(rules.sides) == 2 else sides,
        "any",
    }
    # Beside weekly bars, calling a bar a day would mislead.
    if rules.timeframe == "1d" and not any(indicator.timeframe for indicator in rules.indicators):
        cases.add("daily")
    return Words(voice.books, cases, seed)


def write_page(rules: RuleSet, voice: Voice, seed: int, *, is_brief: bool = False) -> str:
    """Return the whole text. A brief text has no remarks."""
    return _Page(rules, voice, words_for(rules, voice, seed, is_brief=is_brief), is_brief).text()


class _Page:
    def __init__(self, rules: RuleSet, voice: Voice, words: Words, is_brief: bool) -> None:
        self._rules, self._voice, self._words = rules, voice, words
        self._remarks = () if is_brief else voice.remarks
        self._clauses = clauses_of(rules, words)
        self._item_numbers = count(1)

    def text(self) -> str:
        rules, words = self._rules, self._words
        paragraphs = [self._paragraph(sections) for sections in words.pick("outline", self._voice.outlines)]
        pace = "daily" if rules.timeframe == "1d" else "intraday"
        tools = [pace, *(indicator.name for indicator in rules.indicators)]
        text = words.say(
            "page",
            rules=words.say("paragraph_separator").join(filter(None, paragraphs)),
            style=words.say(f"style_{rules.style}"),
            timeframe=words.say(f"timeframe_{rules.timeframe}"),
            motive=self._remark(rules.style),
            tools=self._remark(*tools),
            **{topic: self._remark(topic) for topic in _PAGE_REMARKS},
        )
        text = _ARTICLE_BEFORE_VOWEL_SOUND.sub("an", text).replace("a~", "a")
        if self._voice.capitalises:
            return _SENTENCE_START.sub(lambda start: start[1] + start[2].upper(), text)
        return text

    def _paragraph(self, sections: tuple[str, ...]) -> str:
        words = self._words
        clauses = [clause for section in sections for clause in self._clauses if clause.section == section]
        if not clauses:
            return ""
        last_by_topic = {clause.topic: clause for clause in clauses}
        items = [
            self._item(clause, may_have_aside=clause is last_by_topic[clause.topic]) for clause in clauses
        ]
        filler = words.say("filler", sections[0])
        title = words.say(f"title_{clauses[0].section}")
        return words.say(
            "paragraph", title=title, items=words.say("item_separator").join(items), filler=filler
        )

    def _item(self, clause: Clause, *, may_have_aside: bool) -> str:
        words = self._words
        item = words.say("item", text=clause.text, number=str(next(self._item_numbers)))
        has_aside = may_have_aside and words.happens(f"aside/{clause.topic}", self._voice.aside_chance)
        if has_aside and (remark := self._remark(clause.topic)):
            return item + words.say("aside", remark=remark)
        return item

    def _remark(self, *topics: str) -> str:
        """Return a sentence on one of `topics`, or "" if the voice has none."""
        options = [remark for book in self._remarks for topic in topics for remark in book.get(topic, ())]
        if not options:
            return ""
        key = f"remark/{topics[0]}"
        remark = self._words.fill(self._words.pick(key, options), key)
        return remark if remark.endswith("?") else remark + self._words.say("full_stop")
