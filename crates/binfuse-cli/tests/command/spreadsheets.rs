//! A tariff as spreadsheets save it gives the right bins, or says why not.

use rstest::rstest;

use crate::place::Place;

const RATES: &str = "kg,rate\n0.5,1.5\n2.5,2.25\n9.0,2.25\n10.0,4.0\n";

fn rates(tariff: &str) -> String {
    format!(
        "SELECT kg, lookup(kg, (SELECT array_agg(from_kg ORDER BY from_kg) FROM {tariff}),
                               (SELECT array_agg(rate ORDER BY from_kg) FROM {tariff})) AS rate
         FROM (VALUES (0.5), (2.5), (9), (10)) AS parcels(kg) ORDER BY kg"
    )
}

fn place_with(tariff: &[u8]) -> Place {
    let place = Place::new();
    place.write("tariff.csv", tariff);
    place
}

#[rstest]
#[case::byte_order_mark("\u{feff}from_kg,rate\n0,1.5\n2.5,2.25\n10,4\n")]
#[case::crlf("from_kg,rate\r\n0,1.5\r\n2.5,2.25\r\n10,4\r\n")]
#[case::quotes_and_no_last_newline(
    "\u{feff}\"from_kg\",\"rate\"\r\n\"0\",\"1.5\"\r\n2.5,2.25\r\n10,4"
)]
#[case::blank_lines("from_kg,rate\r\n\r\n0,1.5\r\n2.5,2.25\r\n\r\n10,4\r\n\r\n")]
#[case::an_empty_column("from_kg,rate,\n0,1.5,\n2.5,2.25,\n10,4,\n")]
#[case::two_empty_columns("from_kg,rate,,\n0,1.5,,\n2.5,2.25,,\n10,4,,\n")]
#[case::out_of_order("from_kg,rate\n10,4\n0,1.5\n2.5,2.25\n")]
fn these_just_work(#[case] tariff: &str) {
    assert_eq!(
        place_with(tariff.as_bytes())
            .run(&rates("'tariff.csv'"))
            .rows(),
        RATES
    );
}

#[rstest]
#[case::semicolons(
    b"from_kg;rate\n0;1.5\n2.5;2.25\n10;4\n",
    "split at ',' into the columns \"from_kg;rate\""
)]
#[case::semicolons_and_decimal_commas(
    b"from_kg;rate\n0;1,5\n2,5;2,25\n10;4\n",
    "semicolons, decimal commas"
)]
#[case::quoted_decimal_commas(
    b"from_kg,rate\n0,\"1,5\"\n\"2,5\",\"2,25\"\n10,4\n",
    "\"from_kg\" text"
)]
#[case::empty_rows(b"from_kg,rate\n0,1.5\n,\n2.5,2.25\n10,4\n,\n", "null")]
#[case::a_title(b"Tariff 2024\nfrom_kg,rate\n0,1.5\n2.5,2.25\n10,4\n", "a title line")]
#[case::a_padded_title(
    b"Tariff 2024,\nfrom_kg,rate\n0,1.5\n2.5,2.25\n10,4\n",
    "columns \"Tariff 2024\" text"
)]
#[case::a_total(
    b"from_kg,rate\n0,1.5\n2.5,2.25\n10,4\nTotal,7.75\n",
    "\"from_kg\" text"
)]
#[case::windows_1252(b"from_kg,rate,note\n0,1.5,\x80\n2.5,2.25,\n10,4,\n", "UTF-8")]
#[case::utf_16(b"\xff\xfek\0g\0,\0r\0\r\0\n\x000\0,\x001\0\r\0\n\0", "UTF-8")]
fn these_say_what_is_wrong(#[case] tariff: &[u8], #[case] cause: &str) {
    let outcome = place_with(tariff).run(&rates("'tariff.csv'"));
    outcome.fails_with(&[cause, "tariff.csv", "\"Spreadsheets\" in docs/etl.md"]);
}

#[rstest]
#[case::inferred("", "\"from_kg\" text")]
#[case::declared("(from_kg DOUBLE, rate DOUBLE)", "'2,5'")]
fn decimal_commas_are_not_read_as_numbers(#[case] columns: &str, #[case] cause: &str) {
    let script = format!(
        "CREATE EXTERNAL TABLE tariff {columns} STORED AS CSV LOCATION 'tariff.csv' OPTIONS ('format.delimiter' ';');"
    );
    let place = place_with(b"from_kg;rate\n0;1\n2,5;2\n10;4\n");
    place.run(&(script + &rates("tariff"))).fails_with(&[cause]);
}

#[test]
fn the_recipe_in_the_manual_reads_all_of_it_at_once() {
    let manual = include_str!("../../../../docs/etl.md");
    let section = manual.split_once("## Spreadsheets").unwrap().1;
    let recipe = section
        .split_once("```sql\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let script = recipe.to_owned() + &rates("tariff");
    let saved = "\u{feff}Tarif 2024;\r\n;\r\nfrom_kg;rate\r\n0;1,5\r\n;\r\n2,5;2,25\r\n10;4\r\n1.000;9\r\n;\r\n";
    assert_eq!(place_with(saved.as_bytes()).run(&script).rows(), RATES);
    let short_title = saved.replace("2024;", "2024");
    assert_eq!(
        place_with(short_title.as_bytes()).run(&script).rows(),
        RATES
    );
    for dotted in ["1.5", "0.500", "1.50,5", "1234.567"] {
        let sheet = saved.replace("0;1,5", &format!("0;{dotted}"));
        place_with(sheet.as_bytes())
            .run(&script)
            .fails_with(&["(dot)"]);
    }
    let swapped = saved.replace("from_kg;rate", "rate;from_kg");
    place_with(swapped.as_bytes())
        .run(&script)
        .fails_with(&["Cannot cast"]);
    let mistyped = saved.replace("2,5;", "2,5 kg;");
    place_with(mistyped.as_bytes())
        .run(&script)
        .fails_with(&["2.5 kg"]);
}
