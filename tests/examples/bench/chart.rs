//! The time of a ping against the size of the fleet, as an SVG with two logarithmic axes.

pub struct Series {
    pub name: &'static str,
    pub color: &'static str,
    /// Minions, and milliseconds.
    pub points: Vec<(usize, f64)>,
}

const SIZES: [&str; 6] = ["1", "10", "100", "1,000", "10,000", "100,000"];
const TIMES: [&str; 6] = ["1 ms", "10 ms", "100 ms", "1 s", "10 s", "100 s"];

/// Takes a power of ten, as does the next.
fn x(power: f64) -> f64 {
    90.0 + 115.0 * power
}

fn y(power: f64) -> f64 {
    350.0 - 60.0 * power
}

pub fn draw(all: &[Series]) -> String {
    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 410" font-family="sans-serif" font-size="13">"#
            .into(),
        r#"<rect width="720" height="410" fill="white"/>"#.into(),
        text((x(2.5), 26.0), "middle", "black", "The time of salt '*' test.ping"),
        text((x(2.5), 396.0), "middle", "black", "Minions"),
    ];
    for (power, (size, time)) in (0..).map(f64::from).zip(SIZES.into_iter().zip(TIMES)) {
        parts.push(line(&[(x(power), y(0.0)), (x(power), y(5.0))], "#ddd", 1));
        parts.push(line(&[(x(0.0), y(power)), (x(5.0), y(power))], "#ddd", 1));
        parts.push(text((x(power), y(0.0) + 22.0), "middle", "black", size));
        parts.push(text((x(0.0) - 30.0, y(power) + 4.0), "end", "black", time));
    }
    for (row, Series { name, color, points }) in (0..).map(f64::from).zip(all) {
        let places: Vec<_> = points.iter().map(|(size, ms)| (x((*size as f64).log10()), y(ms.log10()))).collect();
        parts.push(line(&places, color, 2));
        parts.extend(places.iter().map(|(x, y)| format!(r#"<circle cx="{x:.0}" cy="{y:.0}" r="4" fill="{color}"/>"#)));
        parts.push(text((x(3.0) + 10.0, y(1.0) + 17.0 * (row + 1.0)), "start", color, name));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn line(places: &[(f64, f64)], color: &str, width: u8) -> String {
    let points = places.iter().map(|(x, y)| format!("{x:.0},{y:.0}")).collect::<Vec<_>>().join(" ");
    format!(r#"<polyline points="{points}" fill="none" stroke="{color}" stroke-width="{width}"/>"#)
}

fn text((x, y): (f64, f64), anchor: &str, color: &str, words: &str) -> String {
    format!(r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{color}">{words}</text>"#)
}
