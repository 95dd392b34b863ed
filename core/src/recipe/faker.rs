//! Made-up values that depend only on the instance id and the token's name.

use fake::Fake;
use fake::faker::{
    address::en as address, company::en as company, job::en as job, lorem::en as lorem,
    name::en as name,
};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use ring::digest;

pub type Generator = fn(&mut ChaCha8Rng) -> String;

pub const GENERATORS: &[(&str, Generator)] = &[
    ("person.firstName", |rng| {
        name::FirstName().fake_with_rng(rng)
    }),
    ("person.lastName", |rng| name::LastName().fake_with_rng(rng)),
    ("person.fullName", |rng| name::Name().fake_with_rng(rng)),
    ("person.jobTitle", |rng| job::Title().fake_with_rng(rng)),
    ("internet.email", |rng| {
        format!("{}@example.test", username(rng))
    }),
    ("internet.username", username),
    ("internet.url", |rng| {
        format!("https://{:012x}.example.test", unique(rng))
    }),
    ("company.name", |rng| {
        company::CompanyName().fake_with_rng(rng)
    }),
    ("location.city", |rng| {
        address::CityName().fake_with_rng(rng)
    }),
    ("location.country", |rng| {
        address::CountryName().fake_with_rng(rng)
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
    ("string.uuid", |rng| {
        uuid::Builder::from_random_bytes(rng.random())
            .into_uuid()
            .to_string()
    }),
];

pub fn generate(generator: Generator, instance_id: &str, token: &str) -> String {
    let mut context = digest::Context::new(&digest::SHA256);
    context.update(instance_id.as_bytes());
    context.update(token.as_bytes());
    let mut seed = [0; 32];
    seed.copy_from_slice(context.finish().as_ref());
    generator(&mut ChaCha8Rng::from_seed(seed))
}

fn username(rng: &mut ChaCha8Rng) -> String {
    let mut name = name::FirstName()
        .fake_with_rng::<&str, _>(rng)
        .to_ascii_lowercase();
    name.retain(|c| c.is_ascii_lowercase());
    format!("{name}.{:012x}", unique(rng))
}

fn unique(rng: &mut ChaCha8Rng) -> u64 {
    rng.random::<u64>() >> 16
}
