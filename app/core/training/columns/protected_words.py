# ruff: noqa: RUF001
"""The words for protected characteristics, as `Terms` reads them.

Each table goes through English, Spanish, Portuguese, French, German, Italian, Dutch, Polish, Russian,
Turkish, Indonesian, Chinese and Japanese, in that order. A word that two of them share stands once.
"""

from typing import NamedTuple


class ProtectedCharacteristic(NamedTuple):
    # A name with one of these in it is protected.
    names: str
    # These have other meanings too, so the rest of the name must be `FILLER`: `race`, but not `race_car`.
    bare_names: str
    # Values that show the characteristic. Each is also a bare name, as that of a 0/1 flag.
    values: str
    # Values that count once one of those above is seen.
    weak_values: str = ""


CHARACTERISTICS = {
    "sex": ProtectedCharacteristic(
        names="""
        sex, gender*, male, female, sexual, pregnan*, maternity, transgender, lgbt*, sexo, embaraz*, gravidez
        sexe, enceinte, geschlecht*, schwanger*, sesso, geslacht, płeć, cinsiyet*, kelamin, 性别, 性別
        """,
        bare_names="género, genre, genere, пол, jk, salutation, anrede, civilité",
        values="""
        male, female, man, woman, men, women, mr, mrs, ms, miss, hombre, mujer, masculino, femenino, varón
        sra, homem, mulher, feminino, homme, femme, masculin, féminin, monsieur, madame, mme, männlich
        weiblich, mann, frau, herr, uomo, donna, maschio, femmina, maschile, femminile, vrouw, mannelijk
        vrouwelijk, mężczyzna, kobieta, муж, жен, мужской, женский, мужчина, женщина, erkek, kadın, pria
        wanita, laki laki, perempuan, 男性, 女性, 男, 女
        """,
        weak_values="dr, sr",
    ),
    "marital status": ProtectedCharacteristic(
        names="""
        marital*, married, unmarried, divorced, widow*, marriage status, civil status, civil state
        family status, relationship status, est civ*, estado civil, estado conyugal, état civil, matrimonial*
        situation familiale, familienstand, zivilstand, stato civile, burgerlijke staat, stan cywilny
        семейное положение, medeni*, status perkawinan, status pernikahan, status kawin, status nikah
        婚姻, 婚否, 已婚, 未婚, 既婚, 配偶者の有無, 配偶者有無
        """,
        bare_names="marriage, single, spouse, брак, 配偶者, 結婚, 结婚",
        values="""
        married, unmarried, divorced, widow*, husband, wife, casad*, solter*, divorciad*, viud*, solteir*
        viúv*, marié, mariée, célibataire, divorcé, divorcée, veuf, veuve, pacsé, verheiratet, ledig
        geschieden, verwitwet, sposat*, coniugat*, celibe, nubile, divorziat*, vedov*, gehuwd, ongehuwd
        getrouwd, gescheiden, weduw*, żonaty, zamężna, mężatka, kawaler, panna, rozwiedzion*, wdow*, женат
        замужем, холост*, разведен*, вдов*, в браке, evli, bekar, boşanmış, dul, menikah, kawin, lajang
        cerai, janda, duda, 已婚, 未婚, 离异, 离婚, 丧偶, 既婚, 独身, 離婚, 死別
        """,
        weak_values="single, separat*, separad*, partner, cohabit*, solt, alleenstaand, getrennt, 单身",
    ),
    "race": ProtectedCharacteristic(
        names="""
        racial, ethnic*, hispan*, latino, latinx, afam, african american, caucasian, non white, caste
        skin color, skin colour, raza, etnia, étnic*, raça, cor da pele, ethni*, hautfarbe, razza, etnisch*
        etniczn*, этнич*, etnik*, etnis, suku bangsa, 种族, 民族, 人種
        """,
        bare_names="""
        race, minority, white, black, native, indigenous, aboriginal, rasse, ras, rasa, раса, ırk, suku
        """,
        values="""
        asian, hispanic, latino, caucasian, african, afro*, mestiz*, indígena, pard*, asiatique, asiatisch
        aziatisch, азиат*, asyalı, 汉族, 回族, 白人, 黑人, 黒人
        """,
        weak_values="white, black, native, mixed, indigenous, blanc*, negr*, branc*, pret*, noir, 族",
    ),
    "religion": ProtectedCharacteristic(
        names="""
        religi*, konfession*, kirchensteuer*, godsdienst, wyznanie, религи*, вероисповедание, agama, 宗教
        信仰
        """,
        bare_names="faith, creed, confession, geloof, din, dini",
        values="""
        christian, muslim, jewish, hindu, buddhist, sikh, catholic, protestant*, atheist, islam, católic*
        cristian*, musulm*, evangélic*, catholique, chrétien*, juif, katholisch, evangelisch, muslimisch
        cattolic*, katholiek, moslim, katoli*, православ*, мусульман*, ислам, müslüman, hristiyan, kristen
        buddha, 佛教, 基督, 伊斯兰, 仏教, キリスト, 神道
        """,
    ),
    "national origin": ProtectedCharacteristic(
        names="""
        nationalit*, citizenship, foreigner, foreign worker, foreign national, foreign born, immigra*
        migrant, national origin, country of origin, native country, origin country, birth place, visa status
        mother tongue, native language, nacionali*, extranjer*, ciudadanía, país de origen, estrangeir*
        naturalidade, staatsangehörig*, staatsbürger*, ausländer*, herkunftsland, geburtsort, geburtsland
        nazionalità, cittadinanza, stranier*, herkomstland, geboorteland, geboorteplaats, narodowość
        obywatelstwo, гражданство, национальность, uyruk*, uyruğu, vatandaş*, kewarganegaraan, warga negara
        国籍, 籍贯, 外国人, 在留資格
        """,
        bare_names="citizen, foreign, language, idioma, langue, sprache, étranger, herkunft, herkomst",
        values="""
        citizen, foreigner, american, british, chinese, french, german, indian, irish, italian, mexican
        nigerian, pakistani, polish, romanian, spanish, turkish, extranjer*, español*, marroquí, brasileir*
        estrangeir*, français*, étranger, deutsch, türkisch, italian*, stranier*, nederlands*, polskie
        иностран*, yabancı, wni, wna, 外籍, 外国籍
        """,
        weak_values="foreign, nacional",
    ),
    "age": ProtectedCharacteristic(
        names="""
        dob, yob, birth, birthday, birth date, birth year, date of birth, year of birth, born, nacimiento
        fecha nac, nascimento, data nasc, dt nasc, naissance, geburts*, lebensalter, kundenalter, nascita
        geboorte*, urodzenia, рождения, doğum*, lahir, 出生, 生日, 生年, 誕生
        """,
        bare_names="senior, senior citizen, elderly",
        values="",
    ),
    "disability": ProtectedCharacteristic(
        names="""
        disabilit*, handicap*, discapaci*, deficiência, behinder*, schwerbehinder*, disabile, invalidità
        niepełnospraw*, инвалид*, engelli*, disabilitas, 残疾, 障害者
        """,
        bare_names="disabled",
        values="",
    ),
}

# One value of this kind is enough, as it is usually one source of income among several.
PUBLIC_ASSISTANCE = """
    public assistance, social assistance, government assistance, public aid, welfare, food stamp*, tanf, afdc
    medicaid, state benefit*, government benefit*, social benefit*, unemployment benefit*, housing benefit*
    on benefits, universal credit, income support, asistencia social, asistencia pública, ayuda social
    ayudas públicas, ingreso mínimo vital, subsidio de desempleo, bolsa família, assistência social
    auxílio brasil, aide sociale, aides sociales, minima sociaux, allocataire, sozialhilfe*, sozialleistung*
    bürgergeld, hartz, grundsicherung, reddito di cittadinanza, assistenza sociale, assegno sociale, bijstand*
    uitkering*, zasiłek, zasiłki, pomoc społeczna, пособи*, социальная помощь, sosyal yardım*, bansos
    bantuan sosial, 低保, 社会救助, 生活保護
"""
BARE_PUBLIC_ASSISTANCE = "benefit, benefits, assistance, snap, ssi, wic, rsa, subsidio, sussidio"

AGE = """
    age, aged, age group, age band, age years, edad, idade, alter, altersgruppe, altersklasse, età, leeftijd*
    wiek, возраст*, yaş, yaşı, usia, umur, 年龄, 年齡, 年齢, 年纪, 年代
"""

PEOPLE = """
    applicant*, borrower*, client*, cust, customer*, person, holder, cardholder, owner, guarantor, cosigner
    spouse, solicitante, titular, emprunteur, demandeur, kunde*, antragsteller*, richiedente, klant, aanvrager
    klient*, клиент*, заемщик*, müşteri*, nasabah, debitur, 客户, 申请人, 借款人, 顧客, 申込者
"""

# Things other than people that have an age.
THINGS_WITH_AGE = """
    account*, acct, acc, loan*, debt*, credit*, card, cards, line, lines, trade*, tl, cl, file, bureau
    history, mortgage*, car, cars, vehicle*, auto, propert*, house, home, building*, collateral, asset*
    equipment, business*, company, firm, address, phone, email, device, job, employment, relationship
    invoice*, arrears, oldest, newest, cuenta, vehículo, coche, vivienda, empresa, conta, veículo, imóvel
    compte, véhicule, voiture, entreprise, konto*, fahrzeug*, gebäude*, conto, veicolo, immobile, rekening
    voertuig, woning, konta, pojazdu, samochodu, firmy, счета, авто*, кредит*, компании, hesap, araç, bina
    kendaraan, usaha, 账户, 车, 房, 企业, 口座, 車, 建物
"""

# Under these names, values such as French, Asian or M describe something other than a person.
OTHER_SUBJECTS = """
    amorti*, repayment, method, schedule, freq*, period*, plan, product, purpose, car, cars, vehicle*, auto
    make, brand, model, manufacturer, colour, color, size, currency, cuisine, option, bank, market, sistema
    frecuencia, marca, coche, vehículo, veículo, marque, voiture, véhicule, tilgung*, fahrzeug*, marke
    ammortamento, veicolo, merk, marka, марка, araç, kendaraan, 品牌, 车, 車
"""

# Words that add nothing to what a name is about.
FILLER = """
    is, has, had, gets, receives, receiving, recipient, on, of, the, in, s, not, non, flag, flg, ind, yn
    indicator, dummy, code, cd, id, type, status, group, grp, band, range, bracket, bucket, bin, cat
    category, class, other, main, primary, co, app, over, under, year, years, yrs, pct, percent, share
    income, amount, relationship, preferred, us, uk, eu, de, del, do, da, du, des, di, van, tipo, código
    grupo, rango, faixa, tranche, fascia, cor, 是否, 状况, 状态, 区分, 段
"""
