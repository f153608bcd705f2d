use sylvite_fuzz::Fuzz;

use super::Template;

const TEMPLATE: &str = "# About\nValue Filldown,Key A ([a-z]+)\nValue Required,Fillup B ([0-9]+)\nValue List C ((?P<k>.)=)\n\n\
    Start\n  ^a ${A} -> Continue.Record\n  ^b $B$$ -> Other\n  ^! -> Error \"odd\"\n\nOther\n  ^c ${C}\n  ^- -> Clearall Start\n\nEOF\n";
const TEXT: &str = "a x\nb 1\nc k=\r\nc é=\n-\na y\nb 2\n-\nb 3\n";

#[test]
fn templates() {
    // Patterns that are in use are not compiled again.
    let _kept = Template::parse(TEMPLATE).unwrap();
    // A pattern may take 8 MiB, and more while it is built.
    Fuzz::new([TEMPLATE])
        .words("Next NoRecord Clear End )+ (?<=")
        .mebibytes(64)
        .cases(300)
        .text(|text| Template::parse(text).map(|template| template.run(TEXT)).is_ok());
}

#[test]
fn every_row_has_every_column() {
    let template = Template::parse(&TEMPLATE.replace("EOF\n", "")).unwrap();
    Fuzz::new([TEXT]).cases(500).text(move |text| {
        let rows = template.run(text).unwrap_or_default();
        assert!(rows.iter().all(|row| row.len() == 3));
        !rows.is_empty()
    });
}
