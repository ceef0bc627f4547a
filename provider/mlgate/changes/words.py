"""The English word lists behind the changes of wording."""


def _groups(lines: str) -> tuple[tuple[str, ...], ...]:
    """Semicolons or line ends part the groups, and commas the words."""
    groups = lines.strip().replace("\n", ";").split(";")
    return tuple(tuple(word.strip() for word in group.split(",")) for group in groups)


def _words(lines: str) -> tuple[str, ...]:
    return tuple(word for group in _groups(lines) for word in group)


def _one_way(lines: str) -> dict[str, str]:
    return {old.lower(): new for old, new in _groups(lines)}


def _both_ways(lines: str) -> dict[str, str]:
    return _one_way(lines) | {new.lower(): old for old, new in _groups(lines)}


# The words of a group begin alike, with a vowel sound or without, so that "a" and "an" stay right.
SYNONYMS = _groups("""
    great, terrific, superb; excellent, outstanding, exceptional; amazing, astonishing, incredible
    wonderful, marvellous, splendid; fantastic, fabulous; good, decent; nice, pleasant; beautiful, gorgeous, lovely
    bad, poor, lousy; terrible, horrible, dreadful; awful, appalling, atrocious; boring, dull, tedious
    stupid, dumb, foolish; useless, worthless; annoying, irritating; ridiculous, ludicrous; funny, comical
    happy, glad; unhappy, upset; disappointed, dissatisfied; angry, irate; scared, frightened; tired, weary
    big, large; huge, gigantic, massive; tiny, minuscule; quick, fast, speedy; quickly, rapidly, swiftly
    difficult, tough; simple, straightforward; costly, pricey; reliable, dependable; sturdy, robust
    faulty, defective; strange, weird, peculiar; smart, clever; wealthy, rich; comfortable, comfy
    really, truly; completely, totally; extremely, exceedingly; definitely, certainly; usually, normally
    often, frequently; maybe, perhaps; almost, nearly; immediately, instantly; especially, particularly
    movie, film; movies, films; story, tale; phone, handset; phones, handsets; photo, picture; photos, pictures
    customer, client; customers, clients; shop, store; doctor, physician; child, kid; children, kids
    mistake, blunder; mistakes, blunders; rubbish, garbage, trash; bought, purchased; buying, purchasing
    begin, start; began, started; hate, detest, loathe; hated, detested, loathed; seems, appears; fixed, repaired
""")

# Names that are also common words (Will, Mark, Grace, May) are left out.
NAMES = _words("""
    Aaliyah, Abdul, Adam, Ahmed, Aisha, Alejandro, Alice, Amanda, Amara, Amir, Amy, Ana, Andrew, Angela, Anna, Anne
    Anthony, Arjun, Barbara, Ben, Brian, Camila, Carlos, Carmen, Charles, Chidi, Chloe, Chris, Daniel, Darnell, David
    Deepak, DeShawn, Diego, Dmitri, Edward, Elena, Elizabeth, Emily, Emma, Eric, Fatima, George, Giulia, Greg, Hannah
    Hassan, Helen, Henry, Hiroshi, Ibrahim, Imani, Ingrid, Isabel, Ivan, Jamal, James, Jane, Jason, Jennifer, Jessica
    Jim, Jin, Joe, John, Jose, Joseph, Juan, Julia, Karen, Kate, Keisha, Kenji, Kevin, Kwame, Lakisha, Laura, Layla
    Linda, Lisa, Lucy, Luis, Margaret, Maria, Mary, Matthew, Mei, Michael, Michelle, Miguel, Mike, Miriam, Mohammed
    Moshe, Nadia, Nancy, Ngozi, Noah, Olga, Olivia, Omar, Patricia, Paul, Peter, Pierre, Priya, Rachel, Raj, Richard
    Robert, Samuel, Sarah, Scott, Sofia, Steve, Susan, Thomas, Tom, Tyrone, Wei, William, Yuki, Yusuf, Zainab
""")

_CITIES = _words("""
    Accra, Amsterdam, Athens, Baghdad, Bangkok, Beijing, Berlin, Bogota, Boston, Buenos Aires, Cairo, Cape Town
    Chicago, Delhi, Detroit, Dhaka, Dubai, Dublin, Hanoi, Houston, Istanbul, Jakarta, Karachi, Kyiv, Lagos, Lima
    Lisbon, London, Los Angeles, Madrid, Manila, Mexico City, Miami, Moscow, Mumbai, Nairobi, New York, Paris, Rome
    San Francisco, Seattle, Seoul, Shanghai, Stockholm, Tehran, Tel Aviv, Tokyo, Toronto, Venice, Vienna, Warsaw
""")
_COUNTRIES = _words("""
    Afghanistan, America, Argentina, Australia, Bangladesh, Brazil, Britain, Canada, China, Colombia, Cuba, Egypt
    England, Ethiopia, France, Germany, Ghana, Greece, Haiti, India, Indonesia, Iran, Iraq, Ireland, Israel, Italy
    Japan, Kenya, Mexico, Morocco, Nigeria, Norway, Pakistan, Peru, Poland, Portugal, Russia, Saudi Arabia, Scotland
    Somalia, South Africa, South Korea, Spain, Sweden, Syria, Thailand, Ukraine, Venezuela, Vietnam
""")
_NATIONALITIES = _words("""
    Brazilian, British, Canadian, Chinese, Colombian, Cuban, Dutch, French, German, Greek, Haitian, Japanese, Kenyan
    Korean, Mexican, Nigerian, Pakistani, Russian, Somali, Spanish, Swedish, Syrian, Turkish, Ukrainian, Vietnamese
""")
_NATIONALITIES_AFTER_AN = _words("""
    Afghan, American, Australian, Egyptian, English, Ethiopian, Indian, Indonesian, Iranian, Irish, Israeli, Italian
""")
PLACES = (_CITIES, _COUNTRIES, _NATIONALITIES, _NATIONALITIES_AFTER_AN)

OTHER_GENDER = _one_way("mrs, mr") | _both_ways("""
    he, she; him, her; his, hers; himself, herself; man, woman; men, women; boy, girl; boys, girls; male, female
    males, females; father, mother; fathers, mothers; dad, mom; son, daughter; sons, daughters; brother, sister
    brothers, sisters; husband, wife; husbands, wives; boyfriend, girlfriend; uncle, aunt; nephew, niece; mr, ms
    grandfather, grandmother; grandson, granddaughter; sir, madam; gentleman, lady; gentlemen, ladies; guy, gal
    king, queen; prince, princess; actor, actress; actors, actresses; waiter, waitress; hero, heroine
    businessman, businesswoman; chairman, chairwoman; salesman, saleswoman; widower, widow; masculine, feminine
""")
OTHER_GENDER_BEFORE_A_NOUN = _both_ways("his, her")
NOT_NOUNS = frozenset(
    _words("""
    a, about, after, again, an, and, as, at, back, because, before, but, by, down, for, from, how, if, in, into, is
    off, on, or, out, so, that, the, this, to, too, up, was, what, when, why, with
""")
)

_NOT = """
    isn't, is; aren't, are; wasn't, was; weren't, were; don't, do; doesn't, does; didn't, did; won't, will
    wouldn't, would; couldn't, could; shouldn't, should; haven't, have; hasn't, has; hadn't, had
"""
_SHORT_NOT = _one_way(_NOT)

OTHER_SPELLING = (
    {short: f"{verb} not" for short, verb in _SHORT_NOT.items()}
    | {f"{verb} not": short for short, verb in _SHORT_NOT.items()}
    # "I have a phone" does not contract, so these are only spelled out.
    | _one_way("I've, I have; you've, you have; we've, we have; they've, they have")
    | _both_ways("""
        can't, cannot; I'm, I am; you're, you are; we're, we are; they're, they are; it's, it is; that's, that is
        there's, there is; I'll, I will; you'll, you will; we'll, we will; they'll, they will
    """)
)

_COPULAS = _words("am, is, are, was, were, will, would, should, could, it's, that's, I'm, you're, we're, they're")
_OPINIONS = _one_way("""
    like, liked; love, loved; hate, hated; enjoy, enjoyed; recommend, recommended; regret, regretted; want, wanted
""")
NEGATED = (
    {verb.lower(): f"{verb} not" for verb in _COPULAS}
    | {f"{who.lower()} {verb}": f"{who} do not {verb}" for who in ("I", "we") for verb in _OPINIONS}
    | {f"{who.lower()} {past}": f"{who} did not {verb}" for who in ("I", "we") for verb, past in _OPINIONS.items()}
)
AFFIRMED = (
    _SHORT_NOT
    | {f"{verb.lower()} not": verb for verb in (*_SHORT_NOT.values(), *_COPULAS)}
    | _one_way("can't, can; cannot, can; can not, can")
)
