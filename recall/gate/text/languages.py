"""Matching by the letter, for the languages that the default models cannot read."""

import re
from collections.abc import Sequence
from os.path import commonprefix

from attestmem.projections.index.stopwords import ENGLISH
from attestmem.projections.index.terms import fold, is_unspaced, stem, words

# Question words, articles, pronouns, prepositions and auxiliaries, a language to a paragraph.
_FUNCTION_WORDS = frozenset(
    words(
        """was wer wen wem wessen wann wo woher wohin warum wieso weshalb wie wieviel viel viele hoch oft
        lange welche welcher welches welchen welchem wogegen wofür womit worauf woran worüber wovon der
        die das den dem des ein eine einer einen einem eines ist sind war waren hat haben hatte hatten
        wird werden wurde wurden gibt es er sie ihr ihre ihren sein seine seinen ich wir und oder von
        vom zu zum zur mit für gegen bei beim auf aus im am an in nach über um sich nicht kann soll
        muss lautet herr herrn frau

        que quoi qui quand où pourquoi comment combien quel quelle quels quelles qu est ce sont était
        été a ont le la les l un une des du de d au aux à et ou il elle ils elles son sa ses leur pour
        par avec dans sur en ne pas se t y

        qué quién quiénes cuándo dónde cómo cuánto cuánta cuántos cuántas cuál cuáles el los las unos
        unas una del al es fue está están ha han tiene su sus por para con lo

        che cosa chi quando dove perché come quanto quanta quanti quale quali qual il gli uno di della
        dello dei delle alla nel nella è sono hanno per da

        quem onde quantos quantas quais como o os as um uma do dos das na no ao foi são tem seu sua em
        com

        wat wie wanneer waar waarom hoe hoeveel welk waarvoor het een van zijn heeft werd voor op met
        naar

        vad vem när var varför hur vilken vilket är har och på för mot av hvad hva hvem hvor hvornår
        hvilken og til

        co kto kiedy gdzie dlaczego jak ile jaki jaka jakie jaką który która które czy czego jest są ma
        się w z kdo kdy kde kolik je

        ne neye neyi nedir kim nerede neden nasıl kaç hangi kadar zaman mı mi mu bir ve için ile var

        apa siapa kapan mana berapa bagaimana mengapa yang dan dengan untuk terhadap apakah gì nào đâu
        bao nhiêu của là với không

        mikä mitä mille kuka milloin missä miksi kuinka

        что чего чем чему кто кого кому когда где куда откуда почему зачем как сколько какой какая
        какое какие какую какого каких каком каким каков какова каковы ли у в во на с со к о об от по
        за для из до и или не а есть был была было были это он она они его её их що хто коли де чому як
        скільки який яка які чи має

        τι ποιος ποια ποιο πότε πού γιατί πώς πόσο πόσα είναι έχει ο η το οι τα του της τον την σε στο
        στη και με για

        ما ماذا من متى أين لماذا كيف كم هل أي مم مما ماهي ماهو هو هي في على إلى عن مع لدى لديه لديها
        عند كان كانت الذي التي هذا هذه تم و أو چه چیست کجا چرا چند آیا است به از در را دارد

        מה מי מתי איפה למה איך כמה איזה איזו האם של את על עם יש הוא היא

        क्या कौन कब कहाँ क्यों कैसे कितना कितनी कितने किस किससे किसे है हैं था थी थे का की के को से में
        पर ने और"""
    )
)
_ONLY_ENGLISH = ENGLISH - _FUNCTION_WORDS
# These are also English words, abbreviations or parts of names, so they say nothing of the language.
_AMBIGUOUS = frozenset(
    words(
        """die war hat den son per come van met op de la le el al del di da du na ma mi en es est il l y o
        w z um im er co dos os au ce sa se su lo ha ne con par para dove mot var kim dan mana apa ile
        comment mille los las des der von ont uno chi wen gi bao wo zu av til aux mit tem em"""
    )
)
_ONLY_FOREIGN = _FUNCTION_WORDS - ENGLISH - _AMBIGUOUS
_UNSPACED_FUNCTION = re.compile(
    "|".join(
        sorted(
            fold(
                """什么时候 什麼時候 什么时间 什么地方 什么东西 为什么 為什麼 怎么样 怎么 怎麼 怎样 如何
                什么 什麼 多少钱 多少 多久 多大 哪里 哪裡 哪儿 哪个 哪個 哪些 哪种 哪一 哪天 是否
                有没有 是不是 请问 請問 几点 几次 哪 谁 誰 几 幾 吗 嗎 呢 吧 的 了 是 在 对 對
                有 和 与 被 把 他 她 它 何時 何处 何 อะไร ใคร เมื่อไหร่ เมื่อไร
                เมื่อใด ที่ไหน ทำไม อย่างไร ยังไง เท่าไหร่ เท่าไร
                เท่าใด กี่ ไหน ไหม หรือไม่ หรือเปล่า บ้าง ครับ ค่ะ
                คือ ของ เป็น ได้ ที่ มี และ"""
            ).split(),
            key=lambda word: (-len(word), word),
        )
    )
)
_HIRAGANA = re.compile("[\u3041-\u309f]+")
_KOREAN_QUESTION = re.compile("무엇|무슨|뭐|누구|누가|언제|어디|왜$|어떻|어떤|어느|얼마|몇|있[나습어는]")
_KOREAN_ENDING = re.compile(
    "(?<=.)(?:[하했되됐였인](?:나요|가요|습니까|어요)|[합입됩]니까|나요|습니까|에서|에게|으로|[은는이가을를의에로와과도])$"
)
_LATIN_END = "\u024f"


def is_foreign(found: Sequence[str]) -> bool:
    """Whether folded words are in another language than English."""
    foreign = sum(word in _ONLY_FOREIGN or word[0] > _LATIN_END for word in found)
    return foreign > sum(word in _ONLY_ENGLISH for word in found)


def is_english(found: Sequence[str]) -> bool:
    return not is_foreign(found) and any(word in _ONLY_ENGLISH for word in found)


def is_latin(word: str) -> bool:
    return word[0] <= _LATIN_END


def content(found: Sequence[str]) -> list[str]:
    """The words of a query that a record must hold."""
    kept: list[str] = []
    for word in found:
        if not is_unspaced(word):
            kept += [] if word in _FUNCTION_WORDS or word in ENGLISH else [word]
        elif "가" <= word[0] <= "힣":
            kept += [] if _KOREAN_QUESTION.match(word) else [_KOREAN_ENDING.sub("", word)]
        else:
            kept += _HIRAGANA.sub(" ", _UNSPACED_FUNCTION.sub(" ", word)).split()
    return kept


def held(word: str, found: Sequence[str]) -> float:
    """How much of a word is among the words of a passage, allowing for inflection: 0 to 1."""
    if word in found:
        return 1.0
    if is_unspaced(word):
        return _held_in_pieces(word, " ".join(found))
    root = stem(word)
    for other in found:
        if word[0].isdigit():
            same = root == stem(other)
        elif "ء" <= word[0] <= "ي" or "א" <= word[0] <= "ת":
            # Articles and prepositions are written as prefixes.
            same = root == stem(other) or (len(root) > 2 and root in other and len(other) - len(root) < 4)
        else:
            shared = len(commonprefix([word, other]))  # noqa: RUF071
            same = shared > 2 and (root == stem(other) or shared >= max(6, len(word) - 3, len(other) - 3))
        if same:
            return 1.0
    return 0.0


def _held_in_pieces(run: str, text: str) -> float:
    """A run may be several words, which the passage has in another order."""
    ideographic = run[0] >= "\u3400"
    size = min(len(run), 2 if ideographic else 3)
    covered = [False] * len(run)
    for start in range(len(run) - size + 1):
        if run[start : start + size] in text:
            covered[start : start + size] = [True] * size
    if ideographic and len(run) > 2:
        # One ideograph between held words may be a word itself; two together are a word or a name.
        alone = [
            i
            for i, hit in enumerate(covered)
            if not hit and all(covered[max(0, i - 1) : i] + covered[i + 1 : i + 2])
        ]
        for i in alone:
            covered[i] = run[i] in text
    return sum(covered) / len(run)
