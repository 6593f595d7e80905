"""Recognising where a person lives, which stands in for race and origin."""

import re
from collections.abc import Collection

from app.core.table import Column, Value
from app.core.training.columns.terms import Terms, plain, some_texts

# In the languages of `protected_words`, and in the same order.
_PLACES = Terms(
    """
    zip, zip code, post code, postal, postal code, pin code, city, town, village, county, province, region
    district, borough, suburb, neighborhood, neighbourhood, municipality, prefecture, country, street, address
    addr, location, census tract, msa, fips, geo, geohash, latitude, longitude, lat, lon, lng, coordinates
    ciudad, provincia, municipio, barrio, comuna, localidad, dirección, país, latitud, longitud, cep, cidade
    bairro, uf, endereço, região, ville, commune, adresse, plz, postleitzahl, stadt, ort, wohnort, bundesland
    landkreis, città, comune, regione, indirizzo, woonplaats, gemeente, provincie, stad, regio, adres
    kod pocztowy, miasto, miejscowość, województwo, powiat, gmina, город, регион, область, район, адрес
    почтовый индекс, posta kodu, şehir, ilçe, mahalle, bölge, kode pos, kota, provinsi, kabupaten, kecamatan
    kelurahan, alamat, wilayah, 邮编, 邮政编码, 城市, 省份, 地区, 地址, 区县, 经度, 纬度, 郵便番号, 都道府県
    市区町村, 住所, 地域, 居住地, 経度, 緯度
    """
)
# These are places only in a column of names: a floor area and a loan's state are not.
_PLACES_IF_NAMED = Terms("state, area, territory, ward, zone, zona, département, departamento, 省")
# These are postcodes only if the values look it: `cap` is also a limit.
_POSTCODES_IF_CODES = Terms("cap, cp, индекс")
# With one of these, the name is about something else: `years_at_address`, `city_matches_id`.
_OTHER_SUBJECTS = Terms(
    """
    years, year, yrs, months, mths, days, time, since, length, duration, tenure, age, changes, changed, moves
    count, num, number of, same, match*, mismatch*, not, verified, valid, proof, has, email, mail, ip, court
    judg*, tax, años, meses, antigüedad, anos, tempo, ancienneté, jahre, dauer, anni, jaren, срок
    süre*, lama, 年限, 年数, 时长
    """
)
_NOT_OF_A_PERSON = Terms(
    "loan, account, application, payment, civil, employment, job, work, business, study, product, time"
)
_STATUSES = Terms(
    "active, open, closed, current, new, used, paid, late, good, bad, pending, approved, yes, no, employed"
)
_POSTCODE = re.compile(
    r"\d{3}xx|\d{5}-\d{3,4}|[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|\d{4} [a-z]{2}"
)
_US_STATES = Terms(
    """
    al, ak, az, ar, ca, co, ct, de, dc, fl, ga, hi, id, il, in, ia, ks, ky, la, me, md, ma, mi, mn, ms, mo, mt
    ne, nv, nh, nj, nm, ny, nc, nd, oh, ok, or, pa, ri, sc, sd, tn, tx, ut, vt, va, wa, wv, wi, wy, alabama
    alaska, arizona, arkansas, california, colorado, connecticut, delaware, florida, georgia, hawaii, idaho
    illinois, indiana, iowa, kansas, kentucky, louisiana, maine, maryland, massachusetts, michigan, minnesota
    mississippi, missouri, montana, nebraska, nevada, new hampshire, new jersey, new mexico, new york
    north carolina, north dakota, ohio, oklahoma, oregon, pennsylvania, rhode island, south carolina
    south dakota, tennessee, texas, utah, vermont, virginia, washington, west virginia, wisconsin, wyoming
    """
)
_MIN_PLACES = 5


def why_location(column: Column, distinct: Collection[Value]) -> str | None:
    """What shows it, if anything does. `distinct` holds the column's values, blank apart."""
    name = plain(column.name)
    texts = [] if column.type == "number" else some_texts(distinct)
    if _is_named_as_place(name, distinct, texts):
        return "Its name stands for a place."
    if len(texts) >= _MIN_PLACES:
        if sum(bool(_POSTCODE.fullmatch(text.lower())) for text in texts) >= 0.8 * len(texts):
            return "Its values are postcodes."
        states = [value for value in map(plain, texts) if value and not _US_STATES.removed_from(value)]
        if len(states) >= 0.8 * len(texts):
            return "Its values are US states."
    return None


def _is_named_as_place(name: str, distinct: Collection[Value], texts: Collection[str]) -> bool:
    if _OTHER_SUBJECTS.found_in(name):
        return False
    if _PLACES_IF_NAMED.found_in(name) and not _NOT_OF_A_PERSON.found_in(name):
        is_status = sum(_STATUSES.found_in(plain(text)) for text in texts) > len(texts) / 3
        if (texts and not is_status) or (not texts and name.removesuffix(" code") == "state"):
            return True
    if name and not _POSTCODES_IF_CODES.removed_from(name):
        return bool(texts) or sum(isinstance(value, float) and value % 50 != 0 for value in distinct) > 10
    if name.endswith(" lat") and all(isinstance(value, float) and value.is_integer() for value in distinct):
        return False  # Polish for years
    return _PLACES.found_in(name)
