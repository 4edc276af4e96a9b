"""The words that stand before a person's name and are no part of it."""

TITLES = {
    "en": "mr mrs ms miss mx dr prof professor sir doctor nurse patient customer client herr frau mme "
    "monsieur madame señor señora dame madam dear family",
    "de": "herr herrn frau dr prof doktor patient patientin kunde kundin familie liebe lieber",
    "fr": "m mme mlle monsieur madame dr docteur maître mademoiselle famille",
    "es": "sr sra srta señor señora don doña dr dra doctor doctora señorita familia",
    "it": "sig signor signore signora dott dottor dottore dottoressa dr signorina famiglia",
    "nl": "dhr mevr meneer mevrouw heer dr dokter mw",
    "pl": "pan pana panu pani dr doktor pacjent pacjentka klient klientka panem panią",
}
