"""Which way each signal may count. A fit cannot learn from a quirk of its data that a mismatch is good."""

_FOR = """
    cosine retrieval coverage sentence_coverage context_coverage reply_coverage complete phrase
    seldom_said relevance high_relevance top_relevance reader high_reader models_agree answer_fits
    answer_sentence_coverage time_given date_stated date_fits own_story first_person tells_news
    keywords_cosine yes_no_cosine yes_no_coverage literal_complete literal_coverage literal_cosine
    literal_relevance
"""
_AGAINST = """
    missing_words missing_name missing_number missing_relative missing_rarity lone_missing swapped_word
    swapped_object about_relative only_asks negated_query time_lacking amount_lacking date_differs
    date_distant date_lacking other_speaker told_by_other speaks_of_listener rival_near rival_ahead
    rival_strength common_topic unread unechoed0 unechoed1 unechoed2 answer_in_context answer_misfits
    answer_repeats_query answer_rambles missing_verbs said_elsewhere asked_for_missing swapped_specific
    measure_misfits nothing_near yes_no_unmatched yes_no_missing
"""

_SIGNS = {**dict.fromkeys(_FOR.split(), 1), **dict.fromkeys(_AGAINST.split(), -1)}

# Chat and notes read so differently that a turn of a conversation has its own weight for every signal.
TURN = "turn."
DIRECTIONS = {prefix + name: sign for name, sign in _SIGNS.items() for prefix in ("", TURN)}
