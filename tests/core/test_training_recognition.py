# ruff: noqa: RUF001
"""What a column is taken for: protected, a place, a period, an id, or a feature."""

import random
from pathlib import Path

import pytest

from app.core.training import TrainingSpec, review_columns
from app.core.training.columns.special_codes import find_special_codes
from benchmarks.accuracy import DATA_SETS, load
from tests.core.training_runs import left_out, refusal, trained, warned
from tests.core.training_tables import column, loans, with_columns
from tests.data import public_file

FILES = Path(__file__).with_name("files")
BOOK = loans(120)
RNG = random.Random(0)
AGES = [RNG.randrange(19, 80) for _ in range(120)]
AMOUNTS = [RNG.randrange(20, 400) * 50 for _ in range(120)]
LETTERS, FLAGS = ["a", "b", "c"], [0, 1]


def use_of(name, cells, **settings):
    records = with_columns(BOOK, added=column(name, (list(cells) * 120)[:120]))
    return review_columns(records, TrainingSpec("status", ["B"], **settings))[-1].use


def names(text):
    return [name.strip() for name in text.replace("\n", ",").split(",") if name.strip()]


@pytest.mark.parametrize(
    ("file", "features", "others"),
    [
        ("race_flags", ["debt_ratio"], ["protected"] * 5),
        ("husband_wife", ["debt_ratio"], ["protected"]),
        ("protected_other_languages", ["ratio"], ["protected"] * 9),
        ("innocent_as_protected", names("amortisation,payment_freq,car_origin,marriage_loan,debt_ratio"), []),
        ("places_and_dates", ["debt_ratio"], ["identifier", "location", "date", "date"]),
    ],
)
def test_each_sample_file_keeps_only_its_lawful_columns(file, features, others):
    model = trained(load(FILES, file), bad_labels=["bad"])
    assert (model.features, list(left_out(model).values())) == (features, others)


@pytest.mark.parametrize(
    ("file", "suspects"),
    [
        ("paid_so_far", ["paid_principal", "paid_total", "balance"]),
        ("honest_columns_accused", ["LoanCurrentDaysDelinquent", "LP_CustomerPayments"]),
    ],
)
def test_a_review_and_training_suspect_the_same_columns_on_the_same_evidence(file, suspects):
    records = load(FILES, file)
    evidence = refusal(records, bad_labels=["bad"]).extra["evidence"]
    assert list(evidence) == suspects
    review = review_columns(records, TrainingSpec("status", ["bad"]))
    reasons = {each.column: each.reason for each in review if each.use != "feature"}
    assert reasons == {name: f"It {why}." for name, why in evidence.items()}
    honest = trained(records, bad_labels=["bad"], ignore=suspects)
    assert left_out(honest) == dict.fromkeys(suspects, "ignored")


def test_protected_names_are_known_in_thirteen_languages():
    ages = names(
        """Edad, idade_cliente, Âge, Alter, età, leeftijd, wiek, Возраст клиента, YAŞ, umur
        客户年龄, 年齢, customerage, age_of_borrower, edad_del_solicitante, age2"""
    )
    others = names(
        """CODE_GENDER, Sexo, Género, sexe, Geschlecht, sesso, geslacht, Płeć, Пол, CİNSİYET, jenis_kelamin
        MaritalStatus, EstadoCivil, état_civil, Familienstand, stato civile, burgerlijke_staat
        семейное_положение, medeni_durum, status_pernikahan, 婚姻状况, NAME_FAMILY_STATUS, raça, Konfession
        agama, 民族, nationalité, Staatsangehörigkeit, obywatelstwo, гражданство, uyruk, 国籍
        country_of_birth, 性別, applicant_race_1
        derived_ethnicity, preferred_language, disability, stan_cywilny"""
    )
    flags = names(
        """is_female, Male, race_white, race_other, asian, is_married, single, muslim, casado, verheiratet
        relationship_Husband, public_assistance, on_welfare, receives_benefits, SNAP, bolsa_familia, 生活保護
        Bürgergeld, SeniorCitizen, us_citizen"""
    )
    for cells, group in ((AGES, ages), (LETTERS, others), (FLAGS, flags)):
        assert [name for name in group if use_of(name, cells) != "protected"] == []


def test_names_that_only_look_protected_or_like_a_place_or_date_stay():
    numbers = names(
        """customer_account_age, edad_vehiculo, idade_do_veiculo, 账户年龄, Kontoalter, years_at_address
        months_in_city, living_area, county_court_judgments, days_since_application_date, income_to_date
        income_per_month, term_month, employer_benefits_value, manager_tenure, staz_pracy_lat"""
    )
    flags = names(
        """single_family, single_payment, white_goods, black_list, blacklisted, colour_black, race_car
        good_faith_deposit, citizens_bank, foreign_currency, senior_lien, address_verified, same_city
        up_to_date, has_email_address, wedding, purpose_marriage, insurance_policy"""
    )
    for cells, group in ((AGES, numbers), (AMOUNTS, ["cap"]), (FLAGS, flags)):
        assert [name for name in group if use_of(name, cells) != "feature"] == []


@pytest.mark.parametrize(
    ("name", "cells", "use"),
    [
        *(
            ("x", names(values), "protected")
            for values in (
                "Hombre, Mujer",
                "männlich, weiblich, divers",
                "Erkek, Kadın",
                "М, Ж",
                "男, 女",
                "Célibataire, Marié(e), Veuf",
                "solteiro, casado, outro",
                "既婚, 独身",
                "Branca, Preta, Parda",
                "Islam, Kristen, Hindu",
                "Salary, Pension, Public assistance, Rental, Other",
                "German, Turkish, Polish",
            )
        ),
        ("x", ["W", "F", "M"], "feature"),
        ("frequency", ["F", "M"], "feature"),
        ("x", ["single", "dual"], "feature"),
        ("purpose", ["marriage", "car", "education"], "feature"),
        ("x", ["Blue collar", "White collar"], "feature"),
        ("x", ["CA", "NY", "TX", "FL", "WA", "OH"], "location"),
        ("x", ["SW1A 1AA", "M1 1AE", "B33 8TH", "CR2 6XH", "DN55 1PT"], "location"),
        ("x", ["070xx", "951xx", "100xx", "606xx", "331xx"], "location"),
        ("BorrowerState", LETTERS, "location"),
        ("state", ["open", "closed"], "feature"),
        ("CAP", [20121 + step for step in AGES], "location"),
        ("lat", [step + 0.25 for step in AGES], "location"),
        *(
            (name, LETTERS, "location")
            for name in names("City, código_postal, PLZ, город, kota, 省份, 都道府県")
        ),
        ("x", [20190131, 20200229, 20211115, 20220704], "date"),
        ("x", [201901, 202002, 202111], "date"),
        ("x", ["2019Q1", "2019Q2", "2020Q1"], "date"),
        ("issue_year", [2018, 2019], "date"),
        ("application_month", range(1, 13), "date"),
        ("fecha_alta", [43000 + step for step in AGES], "date"),
        ("created_at", [1_600_000_000 + 86_400 * step for step in AGES], "date"),
        ("amount", [1950, 2000, 2050], "feature"),
        ("x", [1000, 2000, 3000, 5000], "feature"),
        ("Kundennummer", [7 * (row // 5) for row in range(120)], "identifier"),
        ("id_cliente", [f"C{row // 5}" for row in range(120)], "identifier"),
    ],
)
def test_a_name_and_values_together_show_what_a_column_is(name, cells, use):
    assert use_of(name, cells) == use


def test_features_brings_back_a_place_and_a_period_and_the_textbook_keeps_them():
    records = with_columns(BOOK, city=LETTERS * 40, issue_year=[2018, 2019] * 60)
    for settings in ({"features": ["debt", "city", "issue_year"]}, {"preset": "textbook"}):
        model = trained(records, **settings)
        assert {"city", "issue_year"} <= set(model.features)
        assert "'city'" in warned(model)["location_used"]


COUNTS = [int(RNG.expovariate(0.4)) for _ in range(300)]
SCORES = [RNG.randrange(300, 851) for _ in range(300)]


@pytest.mark.parametrize(
    ("name", "quantities", "codes"),
    [
        ("x", COUNTS, [-9, -8, -7]),
        ("x", COUNTS, [-1]),
        ("x", COUNTS, [96, 98]),
        ("x", AGES, [99]),
        ("x", AGES, [-1, 999]),
        ("x", AMOUNTS, [-2, -1]),
        ("x", AMOUNTS, [99_999_999]),
        ("x", SCORES, [999]),
        ("x", SCORES, [9998, 9999]),
        ("bureau_score", SCORES, [0]),
        ("x", [age / 2 for age in AGES], [999.99]),
        ("x", [amount - 9000 for amount in AMOUNTS], [-99_999]),
        ("x", [-amount for amount in AMOUNTS], [365_243]),
        ("x", [-2, -1, 0, 1, 2, 3, 8] * 9, []),
        ("x", [-1, 0, 1] * 9, []),
        ("x", [round(RNG.gauss(4, 2)) for _ in range(900)], []),
        ("x", [*range(100), *[99] * 30], []),
        ("x", [499, 999, 1499, 1999, 2999, 9999] * 9, []),
        ("x", [*AMOUNTS, 9_999_999], []),
        ("x", [*AMOUNTS, *[25_000] * 20], []),
        ("x", [*AMOUNTS, *[-350, -20, -7] * 3], []),
        ("income", [*SCORES, *[0] * 20], []),
    ],
)
def test_special_codes_are_told_from_quantities(name, quantities, codes):
    assert list(find_special_codes(column(name, [*quantities, *codes * 15, None]))) == codes


@pytest.mark.parametrize("name", DATA_SETS)
def test_no_quantity_in_a_public_set_is_taken_for_a_code(name):
    columns = load(public_file(f"{name}.csv").parent, name).columns
    assert [each.name for each in columns if each.type == "number" and find_special_codes(each)] == []
