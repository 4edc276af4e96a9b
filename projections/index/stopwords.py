"""Words that carry no topic, and irregular English forms. All are written as `terms.words` gives them."""


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH = _listed(
    """a about above after again against all also am an and any anything are aren as at be because been
    before being below between both but by can cannot could couldn d did didn do does doesn doing don
    done down during each ever few for from further had hadn has hasn have haven having he her here
    hers herself him himself his how i if in into is isn it its itself just ll m me might more most
    much must my myself no nor not of off on once only onto or other our ours ourselves out over re s
    same shall she should shouldn so some something such t than that the their theirs them themselves
    then there these they this those through to too under until up upon us ve very was wasn we were
    weren what when where whether which while who whom whose why will with would wouldn you your yours
    yourself yourselves many really oh wow hey yeah"""
)

_FORMS = _listed(
    """ate>eat eaten>eat became>become began>begin begun>begin bought>buy broke>break broken>break
    brought>bring built>build came>come caught>catch children>child chose>choose chosen>choose
    dealt>deal drank>drink drawn>draw drew>draw driven>drive drove>drive fallen>fall feet>foot
    fell>fall felt>feel flew>fly flown>fly forgot>forget forgotten>forget fought>fight found>find
    froze>freeze frozen>freeze gave>give given>give goes>go gone>go got>get gotten>get grew>grow
    grown>grow heard>hear held>hold kept>keep knew>know known>know learnt>learn led>lead lent>lend
    lost>lose made>make meant>mean men>man met>meet paid>pay ran>run ridden>ride risen>rise rode>ride
    said>say sang>sing sat>sit saw>see seen>see sent>send shot>shoot shown>show slept>sleep sold>sell
    sought>seek spent>spend spoke>speak spoken>speak stole>steal stolen>steal stood>stand sung>sing
    swam>swim taken>take taught>teach teeth>tooth thought>think threw>throw thrown>throw told>tell
    took>take understood>understand went>go withdrawn>withdraw withdrew>withdraw woke>wake women>woman
    won>win wore>wear worn>wear written>write wrote>write kid>child kids>child mom>mother mum>mother
    dad>father pic>photo pics>photo picture>photo pictures>photo fave>favorite fav>favorite
    favourite>favorite
    colour>color payment>pay payments>pay treatment>treat treatments>treat delivery>deliver
    deliveries>deliver prescription>prescribe prescriptions>prescribe recovery>recover meds>medication
    medicine>medication medicines>medication complaint>complain complaints>complain decision>decide
    expiry>expire expiration>expire theft>steal death>die"""
)
IRREGULAR = dict(pair.split(">") for pair in _FORMS)
