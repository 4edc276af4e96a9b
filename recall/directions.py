"""Which way each signal may count. A fit cannot learn from a quirk of its data that a mismatch is good."""

_FOR = """cosine retrieval coverage sentence_coverage context_coverage reply_coverage complete phrase relevance
    high_relevance reader reader_verdict time_given date_stated date_fits own_story first_person tells_news"""
_AGAINST = """missing_words missing_name missing_number missing_relative swapped_word about_relative only_asks
    negated_query time_lacking amount_lacking date_differs date_distant date_lacking other_speaker told_by_other
    speaks_of_listener others_relevance others_retrieval others_sentence_coverage answer_in_context unread
    unechoed0 unechoed1 unechoed2 worst_echo0 worst_echo1 worst_echo2"""

DIRECTIONS = {**dict.fromkeys(_FOR.split(), 1), **dict.fromkeys(_AGAINST.split(), -1)}
