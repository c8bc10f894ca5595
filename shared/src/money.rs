//! Money is a whole number of ISO 4217 minor units with its currency. Floats appear nowhere.

use std::{borrow::Cow, fmt, str::FromStr};

use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The largest single amount. It stays exact in JavaScript, and sums of thousands fit 64 bits.
pub const MAX_AMOUNT: i64 = 999_999_999_999_999;

/// An ISO 4217 currency that has a minor unit defined, which rules out metals and test codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, utoipa::ToSchema)]
#[schema(value_type = String, pattern = "^[A-Za-z]{3}$", example = "NGN")]
pub struct Currency(iso_currency::Currency);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not an ISO 4217 currency code, such as NGN")]
pub struct UnknownCurrency;

impl Currency {
    pub const NGN: Self = Self(iso_currency::Currency::NGN);

    pub fn as_str(self) -> &'static str {
        self.0.code()
    }

    /// Decimal places of the minor unit: 2 for NGN, 0 for JPY.
    pub fn exponent(self) -> u32 {
        self.0.exponent().map_or(0, u32::from)
    }
}

impl FromStr for Currency {
    type Err = UnknownCurrency;

    fn from_str(code: &str) -> Result<Self, UnknownCurrency> {
        iso_currency::Currency::from_code(&code.to_ascii_uppercase())
            .filter(|currency| currency.exponent().is_some())
            .map(Self)
            .ok_or(UnknownCurrency)
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Currency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Currency {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

crate::stored_as_text!(Currency);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Money {
    /// In ISO 4217 minor units: kobo for NGN.
    pub amount: i64,
    pub currency: Currency,
}

/// How a provider writes amounts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Naira, with decimals.
    Major,
    /// Whole numbers in units of 10^-exponent. A provider's exponent can differ from ISO's.
    Minor { exponent: u32 },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAmount {
    #[error("is not a decimal number")]
    NotADecimal,
    #[error("is not a whole number of minor units")]
    Fractional,
    #[error("is negative")]
    Negative,
    #[error("is too large")]
    TooLarge,
}

impl Money {
    pub fn new(amount: i64, currency: Currency) -> Self {
        Self { amount, currency }
    }

    /// Reads a provider's amount exactly, or not at all.
    pub fn parse(text: &str, unit: Unit, currency: Currency) -> Result<Self, BadAmount> {
        let written = decimal(text)?;
        let minor = minor_units(written, unit, currency)?;
        (minor.is_integer() && (unit == Unit::Major || written.is_integer())).ok_or(BadAmount::Fractional)?;
        Self::from_whole(minor, currency)
    }

    /// Reads a fee, which providers work out to fractions of a kobo. Halves round up.
    pub fn parse_fee(text: &str, unit: Unit, currency: Currency) -> Result<Self, BadAmount> {
        let minor = minor_units(decimal(text)?, unit, currency)?;
        Self::from_whole(minor.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero), currency)
    }

    /// Writes the amount as a provider wants it, exactly or not at all.
    pub fn written_in(self, unit: Unit) -> Result<String, BadAmount> {
        let major = Decimal::new(self.amount, self.currency.exponent());
        match unit {
            Unit::Major => Ok(major.to_string()),
            Unit::Minor { exponent } => {
                let minor = major * Decimal::from(10_i64.pow(exponent));
                minor.fract().is_zero().then(|| minor.trunc().to_string()).ok_or(BadAmount::Fractional)
            }
        }
    }

    fn from_whole(minor: Decimal, currency: Currency) -> Result<Self, BadAmount> {
        let amount = i64::try_from(minor).ok().filter(|amount| *amount <= MAX_AMOUNT);
        Ok(Self::new(amount.ok_or(BadAmount::TooLarge)?, currency))
    }
}

fn decimal(text: &str) -> Result<Decimal, BadAmount> {
    // The decimal library would skip underscores, which no provider means as a separator.
    (!text.contains('_')).ok_or(BadAmount::NotADecimal)?;
    let written =
        if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { Decimal::from_str_exact(text) };
    let written = written.map_err(|_| BadAmount::NotADecimal)?;
    (written >= Decimal::ZERO).then_some(written).ok_or(BadAmount::Negative)
}

fn minor_units(written: Decimal, unit: Unit, currency: Currency) -> Result<Decimal, BadAmount> {
    let scaled = written.checked_mul(10_i64.pow(currency.exponent()).into()).ok_or(BadAmount::TooLarge)?;
    Ok(match unit {
        Unit::Major => scaled,
        Unit::Minor { exponent } => scaled / Decimal::from(10_i64.pow(exponent)),
    })
}

/// `NGN 25,000.00`
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = Decimal::new(self.amount, self.currency.exponent()).abs().to_string();
        let (whole, fraction) = plain.split_at(plain.find('.').unwrap_or(plain.len()));
        write!(f, "{} {}", self.currency, if self.amount < 0 { "-" } else { "" })?;
        for (place, digit) in whole.char_indices() {
            let starts_a_group = place > 0 && (whole.len() - place).is_multiple_of(3);
            write!(f, "{}{digit}", if starts_a_group { "," } else { "" })?;
        }
        f.write_str(fraction)
    }
}

#[cfg(test)]
mod tests {
    use super::{BadAmount::*, *};

    const HUNDREDTHS: Unit = Unit::Minor { exponent: 2 };

    #[test]
    fn amounts_parse_exactly_or_not_at_all() {
        let cases = [
            ("1024.09", Unit::Major, "NGN", Ok(102_409)),
            ("2500.500", Unit::Major, "NGN", Ok(250_050)),
            ("1.0E7", Unit::Major, "NGN", Ok(1_000_000_000)),
            ("500", Unit::Major, "jpy", Ok(500)),
            ("250000", HUNDREDTHS, "NGN", Ok(250_000)),
            ("50000", HUNDREDTHS, "XOF", Ok(500)),
            ("500", Unit::Minor { exponent: 0 }, "MGA", Ok(50_000)),
            ("50050", HUNDREDTHS, "XOF", Err(Fractional)),
            ("19.999", Unit::Major, "NGN", Err(Fractional)),
            ("10.5", HUNDREDTHS, "NGN", Err(Fractional)),
            ("10.5", Unit::Minor { exponent: 0 }, "MGA", Err(Fractional)),
            ("1,000.00", Unit::Major, "NGN", Err(NotADecimal)),
            ("1_000", Unit::Major, "NGN", Err(NotADecimal)),
            ("", Unit::Major, "NGN", Err(NotADecimal)),
            ("-1", Unit::Major, "NGN", Err(Negative)),
            ("1000000000000000", HUNDREDTHS, "NGN", Err(TooLarge)),
            ("79228162514264337593543950335", Unit::Major, "NGN", Err(TooLarge)),
        ];
        for (text, unit, code, want) in cases {
            let got = Money::parse(text, unit, code.parse().unwrap()).map(|money| money.amount);
            assert_eq!(got, want, "{text} {code}");
        }
    }

    #[test]
    fn fees_round_half_up() {
        assert_eq!(Money::parse_fee("26.875", Unit::Major, Currency::NGN).unwrap().amount, 2688);
    }

    #[test]
    fn amounts_are_written_exactly_or_not_at_all() {
        let money = |amount, code: &str| Money::new(amount, code.parse().unwrap());
        assert_eq!(money(102_409, "NGN").written_in(Unit::Major).unwrap(), "1024.09");
        assert_eq!(money(102_409, "NGN").written_in(HUNDREDTHS).unwrap(), "102409");
        assert_eq!(money(500, "XOF").written_in(HUNDREDTHS).unwrap(), "50000");
        assert_eq!(money(150, "MGA").written_in(Unit::Minor { exponent: 0 }), Err(Fractional));
    }

    #[test]
    fn amounts_read_as_people_write_them() {
        for (amount, code, want) in [
            (2_500_000, "NGN", "NGN 25,000.00"),
            (5, "NGN", "NGN 0.05"),
            (-10_000_000_000, "NGN", "NGN -100,000,000.00"),
            (1500, "JPY", "JPY 1,500"),
        ] {
            assert_eq!(Money::new(amount, code.parse().unwrap()).to_string(), want);
        }
    }
}
