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
#[case::semicolons("from_kg;rate\n0;1.5\n2.5;2.25\n10;4\n")]
#[case::tabs("from_kg\trate\n0\t1.5\n2.5\t2.25\n10\t4\n")]
#[case::bars("from_kg|rate\r0|1.5\r2.5|2.25\r10|4\r")]
#[case::decimal_commas("from_kg;rate\n0,0;1,5\n2,5;2,25\n10,0;4,0\n")]
#[case::thousands("from_kg;rate\n0;1,5\n2,5;2,25\n10;4\n1.000,5;9\n2\u{a0}000;9\n")]
#[case::capitals_and_spaces("From_Kg , RATE \n0,1.5\n2.5,2.25\n10,4\n")]
#[case::spaces_after_commas("from_kg, rate\n0, 1.5\n2.5, \"2.25\"\n10, 4\n")]
#[case::lines_of_spaces(" \nfrom_kg;rate\n0;1.5\n  \n2.5;2.25\n \n10;4\n")]
#[case::empty_rows("from_kg,rate\n0,1.5\n,\n2.5,2.25\n10,4\n,,\n")]
#[case::a_title("Tariff 2024\nfrom_kg,rate\n0,1.5\n2.5,2.25\n10,4\n")]
#[case::a_padded_title("Tariff 2024,\nfrom_kg,rate\n0,1.5\n2.5,2.25\n10,4\n")]
#[case::comments("# Exported: 1 May, 2024\n# By: me\nfrom_kg,rate\n0,1.5\n2.5,2.25\n10,4\n")]
#[case::a_hint_for_excel("sep=;\nfrom_kg;rate\n0;1.5\n2.5;2.25\n10;4\n")]
#[case::all_at_once(
    "\u{feff}Tarif 2024;\r\n;\r\nFrom_kg;Rate\r\n0;1,5\r\n;\r\n2,5;2,25\r\n10;4\r\n;\r\n"
)]
#[case::a_short_title("Tarif, gültig ab Mai\n\nfrom_kg;rate\n0;1,5\n2,5;2,25\n10;4\n")]
fn these_just_work(#[case] tariff: &str) {
    let place = place_with(tariff.as_bytes());
    assert_eq!(place.run(&rates("'tariff.csv'")).rows(), RATES);
    let declared = "CREATE EXTERNAL TABLE t (from_kg DOUBLE, rate DOUBLE) STORED AS CSV LOCATION 'tariff.csv';";
    assert_eq!(
        place.run(&(declared.to_owned() + &rates("t"))).rows(),
        RATES
    );
}

#[rstest]
#[case::names("name\nAnn Lee\nBob Ray\nCy Young\n")]
#[case::paths("path\n/a/b\n/c/d\n/e/f\n")]
#[case::tags("tags\na;b\nc;d\ne;f\n")]
#[case::numbered_tags("tags\na|1\nb|2\nc|3\n")]
#[case::a_value_of_spaces("name\na\n \nb\n")]
#[case::text_over_text("name,city\nAnn, Oslo\nBob,Rome \n")]
#[case::semicolons_in_a_field("name,tags\nAnn,a;b;c\nBob,d;e;f\nCy,g;h;i\n")]
#[case::quoted_lists("zone,zips\nA,\"10,20\"\nB,\"30,40\"\n")]
#[case::a_hash("#id,name\n1,Ann\n#2,Bob\n")]
#[case::apostrophes("a,b\n'x,y'\n'z,w'\n")]
fn a_plain_file_is_read_as_it_stands(#[case] text: &str) {
    assert_eq!(
        place_with(text.as_bytes())
            .run("SELECT * FROM 'tariff.csv'")
            .rows(),
        text
    );
}

#[rstest]
#[case::an_error_cell(b"from_kg,rate\n0,1.5\n#REF!,2.25\n10,4\n", &["line 3 of", "\"from_kg\"", "'format.null_value' '#REF!'"])]
#[case::a_total(b"from_kg,rate\n0,1.5\n2.5,2.25\n10,4\nTotal,7.75\n", &["line 5 of", "'Total'"])]
#[case::units(b"from_kg,rate\n0 kg,1.5\n10 kg,4\n", &["line 2 of", "'0 kg'"])]
#[case::a_number_or_a_list(b"from_kg,rate\n0,1\n\"2,5\",2\n", &["line 3 of", "'2,5'", "'binfuse.decimal'"])]
#[case::whole_thousands(b"from_kg;rate\n0;5\n500;6\n1.000;7\n", &["line 4 of", "'1.000'", "'binfuse.decimal'"])]
#[case::two_tables(b"from_kg,rate\n0,2\n1,4\nfrom_kg,rate,fee\n2,1,2\n3,3,4\n4,5,6\n", &["line 4 of"])]
#[case::one_or_a_thousand(b"from_kg;rate\n0;1,5\n1.000;4\n", &["line 3 of", "'1.000'", "'binfuse.decimal'"])]
#[case::two_marks(b"from_kg;rate\n0,5;1\n2.5;4\n", &["line 3 of", "'2.5'", "another decimal mark"])]
#[case::two_headers(b"Weight,Price\nfrom_kg,rate\n0,1.5\n", &["line 2 of", "'binfuse.skip_rows' '1'"])]
#[case::colons(b"from_kg:rate\n0:1.5\n10:4\n", &["'format.delimiter'"])]
#[case::bare_decimal_commas(b"from_kg,rate\n0,1,5\n2,2,25\n10,4,5\n", &["line 2 of", "3 field(s)"])]
#[case::windows_1252(b"from_kg,rate,note\n0,1.5,\x80\n2.5,2.25,\n10,4,\n", &["line 2 of", "not UTF-8"])]
#[case::utf_16(b"\xff\xfek\0g\0,\0r\0\r\0\n\x000\0,\x001\0\r\0\n\0", &["not UTF-8"])]
fn these_say_what_is_wrong(#[case] tariff: &[u8], #[case] causes: &[&str]) {
    let outcome = place_with(tariff).run(&rates("'tariff.csv'"));
    outcome.fails_with(&[causes, &["tariff.csv"]].concat());
}

const AMBIGUOUS: &[u8] =
    b"Weight;Price;Date\nfrom_kg;rate;since\n0;1,5;03/04/2024\n1.000;#REF!;05/06/2024\n";

#[rstest]
#[case("from_kg > 2", "'1.000'")]
#[case("bucketize(from_kg, ['5']) = 0", "'1.000'")]
#[case("since > '2024-04-01'", "'binfuse.date_order'")]
#[case("date_part('month', since) = 4", "'03/04/2024'")]
fn a_column_with_two_meanings_is_not_guessed_at(#[case] filter: &str, #[case] cause: &str) {
    let script = format!(
        "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'tariff.csv' OPTIONS ('binfuse.skip_rows' '1');
         SELECT * FROM t WHERE {filter}"
    );
    place_with(AMBIGUOUS)
        .run(&script)
        .fails_with(&["tariff.csv", cause]);
}

#[test]
fn the_options_in_the_manual_settle_it() {
    let manual = include_str!("../../../../docs/etl.md");
    let section = manual.split_once("## Spreadsheets").unwrap().1;
    let example = section
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("sql");
    let rows = place_with(AMBIGUOUS)
        .run(&format!("{example} SELECT * FROM tariff"))
        .rows();
    assert_eq!(
        rows,
        "from_kg,rate,since\n0,1.5,2024-04-03\n1000,,2024-06-05\n"
    );
}

#[test]
fn an_error_of_the_query_has_no_advice_on_files() {
    let place = place_with(b"from_kg,rate\n0,1\n#REF!,0\n2,3\n");
    for query in ["1 / rate", "rates", "nonesuch(rate)"] {
        let outcome = place.run(&format!("SELECT {query} FROM 'tariff.csv'"));
        assert!(
            !outcome.succeeded && !outcome.stderr.contains("OPTIONS"),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn empty_rows_are_skipped_in_the_lists_of_each_row() {
    let script = "SELECT lookup(x, s, v) AS a, interp(x, s, [0, NULL, 10]) AS b
                  FROM (VALUES (5, [0, NULL, 10], [1, NULL, 2]), (3, [0, NULL, 3], [NULL, NULL, 4])) t(x, s, v)";
    assert_eq!(Place::new().run(script).rows(), "a,b\n1,5.0\n4,10.0\n");
    let half_empty = Place::new().run("SELECT lookup(1, [0, NULL], [NULL, 2])");
    half_empty.fails_with(&["starts has a null"]);
}
