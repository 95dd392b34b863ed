//! Made-up values that depend only on the instance id and the token's name.

use std::ops::RangeInclusive;

use fake::Fake;
use fake::faker::{
    address::en as address, company::en as company, job::en as job, lorem::en as lorem,
    name::en as name,
};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use ring::digest;
use serde_json::value::RawValue;

use crate::json;

type TextGenerator = fn(&mut ChaCha8Rng) -> String;

#[derive(Clone)]
pub enum Generator {
    Text(TextGenerator),
    Integer(RangeInclusive<i64>),
    /// A number with up to two decimals, from this range of hundredths.
    Decimal(RangeInclusive<i64>),
    Boolean,
}

const INTEGER: &str = "number.int";
const DECIMAL: &str = "number.float";
const BOOLEAN: &str = "datatype.boolean";
/// JavaScript still holds a hundred times this exactly.
const LARGEST: i64 = 1_000_000_000_000;
const AREA_CODES: [u32; 10] = [202, 206, 212, 213, 303, 312, 404, 415, 512, 617];

const TEXTS: &[(&str, TextGenerator)] = &[
    ("person.firstName", |rng| {
        name::FirstName().fake_with_rng(rng)
    }),
    ("person.lastName", |rng| name::LastName().fake_with_rng(rng)),
    ("person.fullName", |rng| name::Name().fake_with_rng(rng)),
    ("person.jobTitle", |rng| job::Title().fake_with_rng(rng)),
    ("internet.email", |rng| {
        format!("{}@example.com", username(rng))
    }),
    ("internet.username", username),
    ("internet.url", |rng| {
        format!("https://{:012x}.example.com", unique(rng))
    }),
    ("phone.number", phone_number),
    ("company.name", |rng| {
        company::CompanyName().fake_with_rng(rng)
    }),
    ("location.streetAddress", |rng| {
        let street: String = address::StreetName().fake_with_rng(rng);
        format!("{} {street}", rng.random_range(1..1_000))
    }),
    ("location.city", |rng| {
        address::CityName().fake_with_rng(rng)
    }),
    ("location.state", |rng| {
        address::StateName().fake_with_rng(rng)
    }),
    ("location.zipCode", |rng| {
        rng.random_range(10_000..100_000).to_string()
    }),
    ("location.country", |rng| {
        address::CountryName().fake_with_rng(rng)
    }),
    ("location.countryCode", |rng| {
        address::CountryCode().fake_with_rng(rng)
    }),
    ("lorem.word", |rng| lorem::Word().fake_with_rng(rng)),
    ("lorem.words", |rng| {
        lorem::Words(3..4)
            .fake_with_rng::<Vec<String>, _>(rng)
            .join(" ")
    }),
    ("lorem.sentence", |rng| {
        lorem::Sentence(4..10).fake_with_rng(rng)
    }),
    ("lorem.slug", |rng| {
        let word: &str = lorem::Word().fake_with_rng(rng);
        format!("{word}-{:012x}", unique(rng))
    }),
    ("string.uuid", |rng| {
        uuid::Builder::from_random_bytes(rng.random())
            .into_uuid()
            .to_string()
    }),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    let texts = TEXTS.iter().map(|(name, _)| *name);
    texts.chain([INTEGER, DECIMAL, BOOLEAN])
}

impl Generator {
    /// Reads a name such as `company.name` or `number.int(1, 10)`, in any letter case.
    pub fn parse(written: &str) -> Result<Self, String> {
        let (name, arguments) = match written.trim().split_once('(') {
            Some((name, rest)) => (name.trim(), Some(rest)),
            None => (written.trim(), None),
        };
        if name.eq_ignore_ascii_case(INTEGER) {
            return Ok(Self::Integer(range(name, arguments)?));
        }
        if name.eq_ignore_ascii_case(DECIMAL) {
            let (least, most) = range(name, arguments)?.into_inner();
            return Ok(Self::Decimal(least * 100..=most * 100));
        }
        let text = TEXTS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        let generator = match text {
            Some((_, generator)) => Self::Text(*generator),
            None if name.eq_ignore_ascii_case(BOOLEAN) => Self::Boolean,
            None => {
                let known = names().collect::<Vec<_>>().join(", ");
                return Err(format!("unknown generator `{name}`; use one of {known}"));
            }
        };
        if arguments.is_some() {
            return Err(format!("the generator `{name}` takes nothing in brackets"));
        }
        Ok(generator)
    }

    pub fn generate(&self, instance_id: &str, token: &str) -> Box<RawValue> {
        let rng = &mut seeded(instance_id, token);
        match self {
            Self::Text(generator) => json::raw(&generator(rng)),
            Self::Integer(range) => json::raw(&rng.random_range(range.clone())),
            Self::Boolean => json::raw(&rng.random::<bool>()),
            Self::Decimal(range) => match rng.random_range(range.clone()) {
                // JavaScript prints no `.0`, and the Express adapter checks the signature its way.
                hundredths if hundredths % 100 == 0 => json::raw(&(hundredths / 100)),
                hundredths => json::raw(&(hundredths as f64 / 100.0)),
            },
        }
    }
}

/// `arguments` is what follows the opening bracket.
fn range(name: &str, arguments: Option<&str>) -> Result<RangeInclusive<i64>, String> {
    let Some(arguments) = arguments else {
        return Ok(1..=1_000);
    };
    if let Some((least, most)) = arguments
        .strip_suffix(')')
        .and_then(|it| it.split_once(','))
        && let (Ok(least), Ok(most)) = (least.trim().parse(), most.trim().parse())
        && (-LARGEST..=most).contains(&least)
        && most <= LARGEST
    {
        return Ok(least..=most);
    }
    Err(format!(
        "give the least and the most as whole numbers of up to 12 digits, as in `{name}(1, 10)`"
    ))
}

pub fn seeded(instance_id: &str, token: &str) -> ChaCha8Rng {
    let mut context = digest::Context::new(&digest::SHA256);
    context.update(instance_id.as_bytes());
    context.update(token.as_bytes());
    let mut seed = [0; 32];
    seed.copy_from_slice(context.finish().as_ref());
    ChaCha8Rng::from_seed(seed)
}

fn username(rng: &mut ChaCha8Rng) -> String {
    let mut name = name::FirstName()
        .fake_with_rng::<&str, _>(rng)
        .to_ascii_lowercase();
    name.retain(|c| c.is_ascii_lowercase());
    format!("{name}.{:012x}", unique(rng))
}

/// North America keeps 555-0100 to 555-0199 for fiction, so no stranger gets a call.
fn phone_number(rng: &mut ChaCha8Rng) -> String {
    let area = AREA_CODES.choose(rng).unwrap_or(&AREA_CODES[0]);
    format!("+1{area}55501{:02}", rng.random_range(0..100))
}

fn unique(rng: &mut ChaCha8Rng) -> u64 {
    rng.random::<u64>() >> 16
}
