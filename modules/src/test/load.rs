//! Functions that take time or make up data.

use std::time::{Duration, Instant};

use sylvite_common::Value;
use sylvite_common::capability::Host;
use sylvite_common::function::{Error, Result};
use sylvite_macros::function;

use crate::host::blocking;

/// The time grows with the square of the index, and a blocking call cannot be killed.
const MAX_FIB: u32 = 1_000_000;

/// Waits for a number of seconds and returns True.
#[function("test.sleep", example = "salt '*' test.sleep 20", read_only)]
pub async fn sleep(length: f64) -> Result<bool> {
    let length = Duration::try_from_secs_f64(length);
    tokio::time::sleep(length.map_err(|why| Error::Invocation(format!("Argument 'length' is wrong: {why}")))?).await;
    Ok(true)
}

/// Waits for a random number of seconds, up to `max`, and returns True.
#[function("test.rand_sleep", example = "salt '*' test.rand_sleep 10", read_only)]
pub async fn rand_sleep(#[default(60)] max: u32) -> Result<bool> {
    sleep(fastrand::u32(..=max).into()).await
}

/// Returns the Fibonacci number at an index of up to 1,000,000, and the seconds that it took to find.
#[function("test.fib", example = "salt '*' test.fib 30", read_only)]
pub async fn fib(num: u32) -> Result<Vec<Value>> {
    if num > MAX_FIB {
        return Err(Error::Invocation(format!("Argument 'num' must be at most {MAX_FIB}")));
    }
    let start = Instant::now();
    let digits = blocking(move || Ok(fibonacci(num))).await?;
    // Too large a number travels as its digits, as in Salt.
    let number = digits.parse::<u64>().map_or_else(|_| digits.as_str().into(), Value::from);
    Ok(vec![number, start.elapsed().as_secs_f64().into()])
}

/// Adds in limbs of 18 decimal digits, lowest first.
fn fibonacci(index: u32) -> String {
    const BASE: u64 = 10u64.pow(18);
    let (mut current, mut next) = (vec![0], vec![1]);
    for _ in 0..index {
        current.resize(next.len(), 0);
        let mut carry = 0;
        for (limb, other) in current.iter_mut().zip(&next) {
            let sum = *limb + other + carry;
            (*limb, carry) = if sum >= BASE { (sum - BASE, 1) } else { (sum, 0) };
        }
        current.extend((carry > 0).then_some(carry));
        std::mem::swap(&mut current, &mut next);
    }
    let highest = current.pop().unwrap_or(0).to_string();
    current.iter().rev().fold(highest, |digits, limb| digits + &format!("{limb:018}"))
}

/// Returns the Collatz sequence from a number until just before 1, and the seconds that it took to find.
#[function("test.collatz", example = "salt '*' test.collatz 27", read_only)]
pub fn collatz(start: u64) -> Result<Vec<Value>> {
    if start == 0 {
        return Err(Error::Invocation("Argument 'start' must be at least 1".into()));
    }
    let (began, mut steps, mut number, mut halved) = (Instant::now(), Vec::new(), i128::from(start), false);
    while number != 1 {
        // Python's division makes floats of the rest.
        steps.push(if halved { Value::Float(number as f64) } else { Value::Int(number) });
        halved |= number % 2 == 0;
        number =
            if number % 2 == 0 { number / 2 } else { number.checked_mul(3).ok_or("The sequence grows too large")? + 1 };
    }
    Ok(vec![steps.into(), began.elapsed().as_secs_f64().into()])
}

/// Returns the hash of a random number from 0 to `size`. It is no source of secrets.
#[function(
    "test.random_hash",
    alias = "test.rand_str",
    example = "salt '*' test.random_hash hash_type=sha512",
    read_only
)]
pub fn random_hash(
    host: Option<&dyn Host>,
    #[default(9_999_999_999_u64)] size: u64,
    /// md5, sha1, sha224, sha256, sha384 or sha512. By default the minion's option of that name.
    hash_type: Option<String>,
) -> Result<String> {
    let number = fastrand::u64(..=size).to_string();
    let configured = host.and_then(|host| host.opts().get("hash_type")?.as_str());
    let name = hash_type.as_deref().or(configured).unwrap_or("sha256");
    let kind =
        name.parse().map_err(|_| Error::Invocation(format!("The hash_type '{name}' is not supported by Sylvite")))?;
    Ok(sylvite_files::digest(kind, number.as_bytes()).map_err(|why| why.to_string())?.hex().into())
}
