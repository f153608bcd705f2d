//! Equality, order and membership.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::{Object, Seq};
use crate::error::{Result, fail};
use crate::limits::{deeper, spend};
use crate::syntax::Comparison;

impl Object {
    pub fn compare(&self, comparison: Comparison, other: &Self) -> Result<bool> {
        let is = |wanted: fn(Ordering) -> bool| Ok(self.order(other, 0)?.is_some_and(wanted));
        match comparison {
            Comparison::Equal => self.equals(other),
            Comparison::NotEqual => self.equals(other).map(|it| !it),
            Comparison::Less => is(Ordering::is_lt),
            Comparison::LessOrEqual => is(Ordering::is_le),
            Comparison::Greater => is(Ordering::is_gt),
            Comparison::GreaterOrEqual => is(Ordering::is_ge),
            Comparison::In => other.contains(self),
            Comparison::NotIn => other.contains(self).map(|it| !it),
        }
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        self.equals_at(other, 0)
    }

    fn equals_at(&self, other: &Self, depth: usize) -> Result<bool> {
        Ok(match (self.usable()?, other.usable()?) {
            (Self::Str(a) | Self::Markup(a), Self::Str(b) | Self::Markup(b)) => {
                spend(if a.len() == b.len() { a.len() / 256 } else { 0 })?;
                **a == **b
            }
            (Self::Undefined(_), Self::Undefined(_)) => true,
            (Self::Bytes(a), Self::Bytes(b)) => spend(self.cost()).map(|()| **a == **b)?,
            _ if self.is(other) && !matches!(self, Self::Float(_)) => true,
            (Self::Seq(Seq::Set | Seq::Keys | Seq::Items, a), Self::Seq(Seq::Set | Seq::Keys | Seq::Items, b)) => {
                a.items().len() == b.items().len() && self.is_subset(other)?
            }
            (Self::Seq(kind, a), Self::Seq(other_kind, b)) if kind == other_kind => {
                let (a, b) = (a.items(), b.items());
                a.len() == b.len() && first_difference(&a, &b, depth)?.is_none()
            }
            (Self::Dict(a), Self::Dict(b)) if a.entries().len() == b.entries().len() => {
                for (key, item) in a.entries().iter() {
                    let Some(theirs) = b.get(key)? else { return Ok(false) };
                    if !item.equals_at(&theirs, deeper(depth)?)? {
                        return Ok(false);
                    }
                }
                true
            }
            _ => self.order_numbers(other) == Some(Ordering::Equal),
        })
    }

    /// Python's `is`.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => **a == **b,
            (Self::Seq(_, a), Self::Seq(_, b)) => Rc::ptr_eq(a, b),
            (Self::Dict(a), Self::Dict(b)) | (Self::Namespace(a), Self::Namespace(b)) => Rc::ptr_eq(a, b),
            (Self::Thing(a), Self::Thing(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn order_numbers(&self, other: &Self) -> Option<Ordering> {
        match (self.as_int(), other.as_int()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            _ => self.as_float()?.partial_cmp(&other.as_float()?),
        }
    }

    /// `None` if one is not a number in the sense of NaN.
    fn order(&self, other: &Self, depth: usize) -> Result<Option<Ordering>> {
        match (self.defined()?, other.defined()?) {
            (Self::Str(_) | Self::Markup(_), Self::Str(_) | Self::Markup(_)) | (Self::Bytes(_), Self::Bytes(_)) => {
                spend(self.cost().min(other.cost()))?;
                Ok(Some(self.bytes()?.cmp(other.bytes()?)))
            }
            (Self::Seq(Seq::List, a), Self::Seq(Seq::List, b))
            | (Self::Seq(Seq::Tuple, a), Self::Seq(Seq::Tuple, b)) => {
                let (a, b) = (a.items(), b.items());
                match first_difference(&a, &b, depth)? {
                    Some(index) => a[index].order(&b[index], deeper(depth)?),
                    None => Ok(Some(a.len().cmp(&b.len()))),
                }
            }
            _ if self.as_float().is_some() && other.as_float().is_some() => Ok(self.order_numbers(other)),
            _ => fail!("{} and {} cannot be put in order", self.kind(), other.kind()),
        }
    }

    pub fn contains(&self, item: &Self) -> Result<bool> {
        spend(self.cost())?;
        match self.usable()? {
            Self::Str(text) | Self::Markup(text) => Ok(text.contains(item.str()?)),
            Self::Dict(dict) => Ok(dict.get(item)?.is_some()),
            Self::Seq(_, list) => Ok(item.position_in(&list.items())?.is_some()),
            _ => Ok(item.position_in(&self.items()?)?.is_some()),
        }
    }

    pub fn position_in(&self, items: &[Self]) -> Result<Option<usize>> {
        spend(items.len() / 16)?;
        items.iter().enumerate().find_map(|(at, it)| it.equals(self).map(|is| is.then_some(at)).transpose()).transpose()
    }

    fn is_subset(&self, other: &Self) -> Result<bool> {
        self.items()?.iter().try_fold(true, |all, item| Ok(all && other.contains(item)?))
    }

    /// Itself, if a dict can have it as a key.
    pub fn as_key(&self) -> Result<&Self> {
        self.check_key(0).map(|()| self)
    }

    fn check_key(&self, depth: usize) -> Result<()> {
        match self.usable()? {
            Self::Seq(Seq::Tuple, list) => list.items().iter().try_for_each(|item| item.check_key(deeper(depth)?)),
            Self::Seq(..) | Self::Dict(_) => fail!("a {} cannot be a key", self.kind()),
            _ => spend(self.cost()),
        }
    }

    /// The items without repeats, in the order of their first appearance.
    pub fn distinct(items: Vec<Self>) -> Result<Vec<Self>> {
        if items.iter().all(|item| item.as_key().is_ok()) {
            return Ok(items.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect());
        }
        let mut kept = Vec::new();
        for item in items {
            if item.position_in(&kept)?.is_none() {
                kept.push(item);
            }
        }
        Ok(kept)
    }

    /// A stable merge sort of items by their keys. The library's may panic where an order is not total.
    pub fn sort(mut keyed: Vec<(Self, Self)>, reverse: bool) -> Result<Vec<(Self, Self)>> {
        if keyed.len() < 2 {
            return Ok(keyed);
        }
        spend(keyed.len() / 4)?;
        let mut sorted = Vec::with_capacity(keyed.len());
        let mut later = Self::sort(keyed.split_off(keyed.len() / 2), reverse)?.into_iter().peekable();
        let before = if reverse { Comparison::Greater } else { Comparison::Less };
        for earlier in Self::sort(keyed, reverse)? {
            while later.peek().map_or(Ok(false), |next| next.0.compare(before, &earlier.0))? {
                sorted.extend(later.next());
            }
            sorted.push(earlier);
        }
        sorted.extend(later);
        Ok(sorted)
    }

    pub fn sort_by(items: Vec<Self>, reverse: bool, key: impl Fn(&Self) -> Result<Self>) -> Result<Vec<Self>> {
        let keyed = items.into_iter().map(|item| Ok((key(&item)?, item))).collect::<Result<_>>()?;
        Ok(Self::sort(keyed, reverse)?.into_iter().map(|(_, item)| item).collect())
    }
}

fn first_difference(a: &[Object], b: &[Object], depth: usize) -> Result<Option<usize>> {
    for (index, (a, b)) in a.iter().zip(b).enumerate() {
        if !a.equals_at(b, deeper(depth)?)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// For keys, which [`Object::as_key`] has passed.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Str(a), Self::Str(b)) => **a == **b,
            _ => self.equals(other).unwrap_or(false),
        }
    }
}

impl Eq for Object {}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // Exactly as `str` hashes, which lets a dict be searched by `&str`.
            Self::Str(text) | Self::Markup(text) => (**text).hash(state),
            Self::Bytes(bytes) => (**bytes).hash(state),
            Self::Float(number) if number.fract() != 0.0 => number.to_bits().hash(state),
            Self::Float(number) => (*number as i128).hash(state),
            Self::Bool(_) | Self::Int(_) => self.as_int().unwrap_or_default().hash(state),
            Self::Seq(_, list) => list.items().hash(state),
            _ => {}
        }
    }
}

impl indexmap::Equivalent<Object> for str {
    fn equivalent(&self, key: &Object) -> bool {
        key.as_str() == Some(self)
    }
}
