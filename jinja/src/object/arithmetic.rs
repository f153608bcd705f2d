//! Operators and slices.

use super::{Object, Seq, format};
use crate::error::{Result, fail};
use crate::limits::{fits, spend};
use crate::syntax::Operator;

const TOO_LARGE: &str = "a whole number would need more than 127 bits";

impl Object {
    pub fn operate(&self, operator: Operator, other: &Self) -> Result<Self> {
        if operator == Operator::Modulo && self.as_str().is_some() {
            return format::percent(self, other);
        }
        if let (Some(a), Some(b)) = (self.defined()?.as_int(), other.defined()?.as_int()) {
            return whole(operator, a, b);
        }
        if let (Some(a), Some(b)) = (self.as_float(), other.as_float()) {
            return real(operator, a, b).map(Self::Float);
        }
        match (operator, self, other) {
            (Operator::Add, Self::Str(a), Self::Str(b)) => Ok(joined(a, b)?.into()),
            (Operator::Add, Self::Str(_) | Self::Markup(_), Self::Str(_) | Self::Markup(_)) => {
                Ok(Self::Markup(joined(&self.escaped()?, &other.escaped()?)?.as_str().into()))
            }
            (Operator::Add, Self::Bytes(a), Self::Bytes(b)) => {
                fits(a.len() + b.len()).map(|()| [&**a, &**b].concat()[..].into())
            }
            (Operator::Add, Self::Seq(kind @ (Seq::List | Seq::Tuple), _), Self::Seq(same, _)) if kind == same => {
                Ok(kind.of(self.items()?.into_iter().chain(other.items()?)))
            }
            (Operator::Subtract, Self::Seq(Seq::Set | Seq::Keys | Seq::Items, _), Self::Seq(..) | Self::Dict(_)) => {
                Ok(Seq::Set.of(self.retained(|item| Ok(!other.contains(item)?))?))
            }
            (Operator::Multiply, Self::Int(_) | Self::Bool(_), _) if other.is_iterable() => {
                other.operate(operator, self)
            }
            (Operator::Multiply, Self::Str(_) | Self::Markup(_) | Self::Seq(Seq::List | Seq::Tuple, _), _) => {
                self.repeated(usize::try_from(other.int()?.max(0)).unwrap_or(usize::MAX))
            }
            _ => {
                let sign = ["+", "-", "*", "/", "//", "%", "**"][operator as usize];
                let advice = if operator == Operator::Add { "; `~` joins any two values as text" } else { "" };
                fail!("`{sign}` does not work on {} and {}{advice}", self.kind(), other.kind())
            }
        }
    }

    /// Its items that pass a test.
    pub fn retained(&self, mut keep: impl FnMut(&Self) -> Result<bool>) -> Result<Vec<Self>> {
        self.items()?.into_iter().filter_map(|item| keep(&item).map(|it| it.then_some(item)).transpose()).collect()
    }

    fn repeated(&self, times: usize) -> Result<Self> {
        if let Self::Seq(kind, list) = self {
            let count = list.items().len().saturating_mul(times);
            fits(count.saturating_mul(size_of::<Self>())).and_then(|()| spend(count / 4))?;
            return Ok(kind.of(list.items().iter().cycle().take(count)));
        }
        let bytes = self.str()?.len().saturating_mul(times);
        fits(bytes).and_then(|()| spend(bytes / 256))?;
        Ok(self.alike(&self.str()?.repeat(times)))
    }

    pub fn negated(&self) -> Result<Self> {
        if let Self::Float(number) = self {
            Ok(Self::Float(-number))
        } else {
            whole(Operator::Subtract, 0, self.int()?)
        }
    }

    /// The item at an index, which counts from the end if it is negative.
    pub fn at(&self, index: i128) -> Option<Self> {
        let from_start = |length: usize| usize::try_from(if index < 0 { index + length as i128 } else { index }).ok();
        match self {
            Self::Seq(Seq::List | Seq::Tuple | Seq::Range, list) => {
                list.items().get(from_start(list.items().len())?).cloned()
            }
            Self::Str(text) | Self::Markup(text) => text.chars().nth(from_start(text.chars().count())?).map(Self::from),
            Self::Bytes(bytes) => bytes.get(from_start(bytes.len())?).map(|byte| Self::Int(i128::from(*byte))),
            _ => None,
        }
    }

    pub fn slice(&self, bounds: [Option<i128>; 3]) -> Result<Self> {
        fn pick<T: Clone>(items: &[T], [start, stop, step]: [Option<i128>; 3]) -> impl Iterator<Item = T> {
            let (length, step) = (items.len() as i128, step.unwrap_or(1).clamp(-1 << 62, 1 << 62));
            let (first, last) = if step > 0 { (0, length) } else { (length - 1, -1) };
            let within = |at: i128| (if at < 0 { at + length } else { at }).clamp(first.min(last), first.max(last));
            let (start, stop) = (start.map_or(first, within), stop.map_or(last, within));
            let indexes =
                (0..).map(move |n| start + n * step).take_while(move |at| (stop - at).signum() == step.signum());
            indexes.filter_map(|at| items.get(at as usize).cloned())
        }
        spend(self.cost())?;
        match self {
            _ if bounds[2] == Some(0) => fail!("the step of a slice cannot be 0"),
            Self::Str(text) | Self::Markup(text) => {
                Ok(self.alike(&pick(&text.chars().collect::<Vec<_>>(), bounds).collect::<String>()))
            }
            Self::Bytes(bytes) => Ok(pick(bytes, bounds).collect::<Vec<_>>()[..].into()),
            Self::Seq(kind @ (Seq::List | Seq::Tuple | Seq::Range), _) => Ok(kind.of(pick(&self.items()?, bounds))),
            _ => self.unfit("a string or a list to slice"),
        }
    }
}

fn joined(a: &str, b: &str) -> Result<String> {
    fits(a.len() + b.len()).and_then(|()| spend((a.len() + b.len()) / 1024)).map(|()| [a, b].concat())
}

fn whole(operator: Operator, a: i128, b: i128) -> Result<Object> {
    let rounds_up = |remainder: i128| remainder != 0 && (remainder < 0) != (b < 0);
    let result = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide if b != 0 => a.checked_div(b).map(|it| it - i128::from(rounds_up(a % b))),
        Operator::Modulo if b != 0 => a.checked_rem(b).map(|it| if rounds_up(it) { it + b } else { it }),
        Operator::Power if b >= 0 => u32::try_from(b).ok().and_then(|b| a.checked_pow(b)),
        _ => return real(operator, a as f64, b as f64).map(Object::Float),
    };
    result.map(Object::Int).ok_or_else(|| TOO_LARGE.into())
}

fn real(operator: Operator, a: f64, b: f64) -> Result<f64> {
    let remainder = || if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { (a % b).abs().copysign(b) };
    Ok(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Power if a != 0.0 || b >= 0.0 => a.powf(b),
        _ if b == 0.0 || operator == Operator::Power => fail!("division by zero"),
        Operator::FloorDivide => ((a - remainder()) / b).round(),
        Operator::Modulo => remainder(),
        _ => a / b,
    })
}
