//! The values that Rust has no type for. `Display` spells each as the host's encoders do by default.

use std::fmt::{self, Display, Formatter};

const DAY: i64 = 86_400;
const BILLION: i64 = 1_000_000_000;

/// A day. The highest and the lowest number stand for infinity and minus infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date {
    /// Since 1970-01-01.
    pub days: i32,
}

/// A time of day, which may be 24:00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    /// After midnight.
    pub nanos: i64,
}

/// A date and a time in no zone. The highest and the lowest seconds stand for the infinities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp {
    /// Since 1970-01-01 00:00:00, floored.
    pub seconds: i64,
    /// After that second.
    pub nanos: u32,
}

/// An instant. The highest and the lowest number stand for the infinities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamptz {
    /// Since the Unix epoch.
    pub micros: i64,
}

/// A span of time, whose parts each have their own sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

/// An integer in two's complement, little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Int256(pub [u8; 32]);

impl Date {
    /// The year, month and day in the Gregorian calendar, in which there is a year 0; `None` if infinite.
    pub fn civil(self) -> Option<(i32, u32, u32)> {
        let (year, month, day) = civil(self.days.into());
        (self.days != i32::MIN && self.days != i32::MAX).then_some((year as i32, month as u32, day as u32))
    }
}

/// Counts in cycles of 400 years that begin on 1 March, which puts every leap day at the end of its year.
fn civil(days: i64) -> (i64, i64, i64) {
    let (cycle, day) = ((days + 719_468).div_euclid(146_097), (days + 719_468).rem_euclid(146_097));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    (400 * cycle + year + i64::from(month >= 10), (month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1)
}

fn date(f: &mut Formatter<'_>, days: i64) -> fmt::Result {
    match civil(days) {
        (year @ 0..=9999, month, day) => write!(f, "{year:04}-{month:02}-{day:02}"),
        (year, month, day) => write!(f, "{year:+05}-{month:02}-{day:02}"),
    }
}

fn date_time(f: &mut Formatter<'_>, seconds: i64, nanos: i64, separator: char) -> fmt::Result {
    date(f, seconds.div_euclid(DAY))?;
    write!(f, "{separator}{}", Time { nanos: seconds.rem_euclid(DAY) * BILLION + nanos })
}

impl Display for Date {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.days {
            i32::MAX => f.write_str("infinity"),
            i32::MIN => f.write_str("-infinity"),
            days => date(f, days.into()),
        }
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (seconds, nanos) = (self.nanos / BILLION, self.nanos % BILLION);
        write!(f, "{:02}:{:02}:{:02}.", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        match nanos % 1000 {
            0 => write!(f, "{:06}", nanos / 1000),
            _ => write!(f, "{nanos:09}"),
        }
    }
}

impl Display for Timestamp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.seconds {
            i64::MAX => f.write_str("infinity"),
            i64::MIN => f.write_str("-infinity"),
            seconds => date_time(f, seconds, self.nanos.into(), ' '),
        }
    }
}

impl Display for Timestamptz {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.micros {
            i64::MAX => f.write_str("infinity"),
            i64::MIN => f.write_str("-infinity"),
            micros => {
                date_time(f, micros.div_euclid(1_000_000), micros.rem_euclid(1_000_000) * 1000, 'T')?;
                f.write_str("Z")
            }
        }
    }
}

impl Display for Interval {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (minutes, micros) = (self.micros / 60_000_000, self.micros % 60_000_000);
        write!(f, "P{}Y{}M{}DT{}H{}M", self.months / 12, self.months % 12, self.days, minutes / 60, minutes % 60)?;
        let seconds = format!("{}.{:06}", micros.abs() / 1_000_000, micros.abs() % 1_000_000);
        write!(f, "{}{}S", if micros < 0 { "-" } else { "" }, seconds.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl Display for Int256 {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut rest, negative) = (self.0, self.0[31] >= 0x80);
        if negative {
            let mut carry = true;
            for byte in &mut rest {
                (*byte, carry) = (!*byte).overflowing_add(carry.into());
            }
        }
        let mut digits = Vec::new();
        while digits.is_empty() || rest != [0; 32] {
            let mut remainder = 0;
            for byte in rest.iter_mut().rev() {
                let part = remainder << 8 | u32::from(*byte);
                (*byte, remainder) = ((part / 10) as u8, part % 10);
            }
            digits.push(char::from(b'0' + remainder as u8));
        }
        f.pad_integral(!negative, "", &digits.iter().rev().collect::<String>())
    }
}
