//! `user.present`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use nix::unistd::User;
use sylvite_common::function::Result;
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use sylvite_state::{Report, Stage};

use super::add::Profile;
use super::password::Password;
use super::{GECOS, describe, find, gecos, gecos_of, groups_of};
use crate::accounts::group::{self, names};
use crate::accounts::{change_account, listed};
use crate::file::accounts::{Kind, Who};
use crate::file::perms::Perms;
use crate::file::tree::make_folders;
use crate::host::{Tool, find_user};
use crate::states::whole::arguments;
use crate::system::plan::{Plan, Whole, change, right};
use crate::system::words::{Commas, Name, join};

arguments!(Present(Profile, Manner, Password));

struct Wish {
    profile: Profile,
    manner: Manner,
    password: Password,
}

#[derive(FromArgs)]
struct Manner {
    /// Groups to be in if they exist.
    optional_groups: Option<Commas<Name>>,
    /// Whether `groups` and `optional_groups`, if either is given, are all the user's groups.
    #[default(true)]
    remove_groups: bool,
    /// Moves the old home to a new `home`.
    #[default(false)]
    persist_home: bool,
    #[default(false)]
    allow_uid_change: bool,
    #[default(false)]
    allow_gid_change: bool,
    /// For Windows.
    _win_homedrive: Option<String>,
    /// For Windows.
    _win_profile: Option<String>,
    /// For Windows.
    _win_logonscript: Option<String>,
    /// For Windows.
    _win_description: Option<String>,
}

/// The groups that are asked for.
struct Groups {
    found: Vec<Name>,
    missing: Vec<Name>,
}

impl Whole for Present {
    const NAMES: &[&str] = &["user.present"];
    const SUMMARY: &str = "Sees that a user exists, with ids, groups, a home, a shell and a password.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        Wish { profile: self.0, manner: self.1, password: self.2 }.plan()
    }
}

impl Wish {
    fn plan(self) -> Result<Plan> {
        gecos(self.profile.gecos(), &Default::default())?;
        self.password.check()?;
        let (name, groups) = (&self.profile.name, self.groups()?);
        let pending = Some(join(&groups.missing, ",")).filter(|it| !it.is_empty());
        let Some(user) = find(name)? else {
            let pending = pending.map(|it| format!(" (pending groups: {it})")).unwrap_or_default();
            return change(format!("User {name} set to be added{pending}"), move |place| {
                self.create(place, &groups.all()?)
            });
        };
        let differences = self.differences(&user, &groups.found)?;
        self.check_ids(&user, &differences)?;
        if differences.is_empty() && pending.is_none() {
            return right(format!("User {name} is present and up to date"));
        }
        let pending = pending.map(|it| format!("groups (pending creation): {it}\n")).unwrap_or_default();
        change(listed("user", &differences) + &pending, move |place| {
            self.update(place, &user, &groups.all()?, &differences)
        })
    }

    fn groups(&self) -> Result<Groups> {
        let (mut groups, required) = (Groups { found: Vec::new(), missing: Vec::new() }, names(&self.profile.groups));
        for name in required.iter().chain(names(&self.manner.optional_groups)) {
            if group::find(name)?.is_some() {
                groups.found.push(name.clone());
            } else if required.contains(name) {
                groups.missing.push(name.clone());
            }
        }
        Ok(groups)
    }

    fn primary_group(&self) -> Result<Option<Who>> {
        let Profile { name, gid, usergroup, .. } = &self.profile;
        let own = if gid.0.is_none() && *usergroup == Some(true) { group::find(name)? } else { None };
        Ok(own.map(|it| Who::Name(it.name)).or(gid.0.clone()))
    }

    /// As a dry run lists them.
    fn differences(&self, user: &User, groups: &[Name]) -> Result<Map> {
        let (profile, primary) = (&self.profile, self.primary_group()?);
        let gid = primary.as_ref().map_or(Ok(Some(user.gid.as_raw())), |it| it.id(Kind::Group))?;
        let home = profile.home().map_or(&*user.dir, Path::new);
        let shown = |path: &Path| Value::from(path.display().to_string());
        let mut found = Map::new();
        let mut note = |key: &str, wanted: Option<Value>| found.extend(wanted.map(|it| (key.into(), it)));
        note("uid", profile.uid.filter(|uid| *uid != user.uid.as_raw()).map(Value::from));
        note("gid", primary.filter(|_| gid != Some(user.gid.as_raw())).as_ref().map(Value::from));
        note("groups", self.other_groups(user, groups, gid)?.map(Value::from_iter));
        note("home", (home != user.dir).then(|| shown(home)));
        note("homeDoesNotExist", (profile.createhome && !home.is_dir()).then(|| shown(home)));
        note("shell", profile.shell().map(Path::new).filter(|it| *it != user.shell).map(shown));
        found.extend(self.password.differences(&user.name)?);
        for ((key, wanted), now) in GECOS.into_iter().zip(profile.gecos()).zip(gecos_of(user)) {
            found.extend(wanted.filter(|it| *it != now).map(|it| (key.into(), it.into())));
        }
        Ok(found)
    }

    /// The groups beside the primary one, if they are not so yet. Ids count, since two names may share one.
    fn other_groups(&self, user: &User, given: &[Name], primary: Option<u32>) -> Result<Option<BTreeSet<String>>> {
        let by_id = |names: Vec<String>| -> Result<BTreeMap<Option<u32>, String>> {
            let ids = names.into_iter().map(|name| Ok((Who::Name(name.clone()).id(Kind::Group)?, name)));
            ids.filter(|it| !matches!(it, Ok((id, _)) if *id == primary)).collect()
        };
        let mut now = by_id(groups_of(user).into_iter().collect())?;
        let mut wanted = by_id(given.iter().map(|it| it.0.clone()).collect())?;
        if !self.manner.remove_groups || (self.profile.groups.is_none() && given.is_empty()) {
            wanted.extend(now.clone());
        }
        now.retain(|id, name| *id != Some(user.gid.as_raw()) && (*name != user.name || wanted.contains_key(id)));
        Ok((!now.keys().eq(wanted.keys())).then(|| wanted.into_values().collect()))
    }

    fn check_ids(&self, user: &User, differences: &Map) -> Result<()> {
        let Manner { allow_uid_change, allow_gid_change, .. } = self.manner;
        let ids = [("uid", user.uid.as_raw(), allow_uid_change), ("gid", user.gid.as_raw(), allow_gid_change)];
        for (id, old, is_allowed) in ids {
            if let Some(new) = differences.get(id).filter(|_| !is_allowed).map(Value::py_str) {
                let hint = format!("set allow_{id}_change to True. Files outside the home will keep the old one.");
                return Err(format!("Changing {id} ({old} -> {new}) not permitted: {hint}").into());
            }
        }
        Ok(())
    }

    fn create(self, place: &Place, groups: &[Name]) -> Result<Report> {
        let name = &self.profile.name;
        self.profile.add(place, groups)?;
        let mut changes = describe(&find_user(name)?);
        changes.extend((!self.profile.createhome).then(|| ("home".into(), "".into())));
        if let Err(why) = self.password.mend(place, name) {
            return Ok(Report::failed(format!("User {name} created, but {why}"), changes));
        }
        changes.extend(self.password.given());
        Ok(Report::done(format!("New user {name} created"), changes))
    }

    fn update(self, place: &Place, user: &User, groups: &[Name], differences: &Map) -> Result<Report> {
        let (name, before) = (&self.profile.name, describe(user));
        // First, so that a user who is to be locked out is, even if `usermod` refuses one who is logged in.
        let shadow = self.password.mend(place, name)?;
        let modified = self.modify(place, user, differences);
        let user = find_user(name)?;
        let mut changes: Map = describe(&user).into_iter().filter(|(key, now)| before.get(key) != Some(now)).collect();
        changes.extend(shadow);
        if let Some(home) = differences.get("homeDoesNotExist").filter(|_| modified.is_ok()) {
            changes.insert("home".into(), home.clone());
        }
        Ok(match modified.and_then(|()| self.differences(&user, groups)) {
            Ok(left) if left.is_empty() => Report::done(format!("Updated user {name}"), changes),
            Ok(left) => {
                Report::failed(format!("These values could not be changed: {}", Value::from(left).py_str()), changes)
            }
            Err(why) => Report::failed(why.to_string(), changes),
        })
    }

    fn modify(&self, place: &Place, user: &User, differences: &Map) -> Result<()> {
        let (has, text) = (|key| differences.contains_key(key), |key| differences.get(key).map(Value::py_str));
        let groups = differences.get("groups").and_then(Value::as_list);
        let groups = groups.map(|all| join(all.iter().map(Value::py_str), ","));
        let comment = GECOS.into_iter().any(has).then(|| gecos(self.profile.gecos(), &gecos_of(user))).transpose()?;
        let options =
            [("-u", text("uid")), ("-g", text("gid")), ("-G", groups), ("-d", text("home")), ("-s", text("shell"))];
        let given = options.into_iter().chain([("-c", comment)]);
        let words: Vec<String> = given.filter_map(|(option, value)| Some([option.into(), value?])).flatten().collect();
        if !words.is_empty() {
            let tool = Tool::new("usermod").args(words).flag("-o", has("uid") && !self.profile.unique);
            let tool = tool.flag("-a", has("groups") && !self.manner.remove_groups);
            change_account(place, tool.flag("-m", has("home") && self.manner.persist_home), &user.name)?;
        }
        if has("homeDoesNotExist") { make_home(&find_user(&user.name)?) } else { Ok(()) }
    }
}

impl Groups {
    fn all(self) -> Result<Vec<Name>> {
        match self.missing.is_empty() {
            true => Ok(self.found),
            false => Err(format!("The following group(s) are not present: {}", join(self.missing, ",")).into()),
        }
    }
}

fn make_home(user: &User) -> Result<()> {
    make_folders(user.dir.parent().unwrap_or(&user.dir), Perms::default(), 0o022)?;
    make_folders(&user.dir, Perms { uid: Some(user.uid.as_raw()), gid: Some(user.gid.as_raw()), mode: None }, 0o022)
}
