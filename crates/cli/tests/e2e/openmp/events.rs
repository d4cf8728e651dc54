//! What must hold of the OpenMP events of any run that ended normally.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::Trace;

pub struct Events(pub Vec<Value>);

#[derive(Default)]
struct Team {
    size: u64,
    /// The end of each member's implicit task, and the barriers that it met.
    members: BTreeMap<u64, (u64, u32)>,
}

impl Events {
    /// Checks that regions nest, that teams are whole and end together, and that every lock is
    /// released.
    pub fn checked(trace: &Trace) -> Self {
        let events = Self(trace.dump());
        let mut teams = BTreeMap::<u64, Team>::new();
        for thread in events.0.chunk_by(|a, b| a["thread"] == b["thread"]) {
            follow(thread, &mut teams);
        }
        assert!(events.ids("fork", "team").iter().eq(teams.keys()));
        for (id, team) in teams {
            assert!(team.members.keys().copied().eq(0..team.size), "team {id}");
            let (end, barriers) = team.members[&0];
            for (index, member) in team.members {
                assert_eq!(member.1, barriers, "the barriers of member {index} of team {id}");
                // The workers of GCC's nested teams exit, and see the end themselves.
                let has_exited = member.0 < end && events.nests_teams();
                assert!(member.0 == end || has_exited, "member {index} of team {id} ends apart");
            }
        }
        assert_eq!(events.ids("acquire", "lock"), events.ids("release", "lock"));
        assert_eq!(events.named("misuse").count(), 0);
        events
    }

    fn nests_teams(&self) -> bool {
        self.named("fork").any(|fork| fork["thread"] != 0)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |event| event["event"] == name)
    }

    /// The sorted values of one field.
    pub fn ids(&self, name: &str, field: &str) -> Vec<u64> {
        let mut ids: Vec<_> = self.named(name).map(|e| e[field].as_u64().unwrap()).collect();
        ids.sort();
        ids
    }

    pub fn calls(&self, region: &str) -> u64 {
        let of_region = |event: &&Value| event["region"] == region;
        let polls = self.named("poll").filter(of_region).map(|e| e["calls"].as_u64().unwrap());
        self.named("enter").filter(of_region).count() as u64 + polls.sum::<u64>()
    }

    /// Checks that each task that was created ended, once.
    pub fn check_tasks_end(&self) {
        let created = self.ids("task_create", "task");
        assert!(created.windows(2).all(|pair| pair[0] < pair[1]));
        assert_eq!(created, self.ids("task_end", "task"));
    }

    /// Checks that every site is in the source, and that of a region or task on its directive.
    pub fn check_sites_are_in(&self, source: &str) {
        let path = format!("{}/tests/programs/{source}", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).unwrap();
        for event in self.named("enter") {
            let line = event["site"].as_str().and_then(|site| site.strip_prefix(source));
            let line: usize = line.unwrap_or_else(|| panic!("{event}"))[1..].parse().unwrap();
            if event["role"] == "parallel" || event["kind"] == "task" {
                let directive = event["region"].as_str().unwrap();
                assert!(text.lines().nth(line - 1).unwrap().contains(directive), "{event}");
            }
        }
    }
}

fn follow(events: &[Value], teams: &mut BTreeMap<u64, Team>) {
    let number = |event: &Value, field: &str| event[field].as_u64().unwrap();
    // For each open region, its team, index and barriers if it is an implicit task.
    let mut open: Vec<Option<(u64, u64, u32)>> = Vec::new();
    assert!(events.is_sorted_by_key(|event| number(event, "time_ns")));
    for event in events {
        match event["event"].as_str().unwrap() {
            "enter" | "resume" => {
                if event["role"].as_str().unwrap().ends_with("barrier") {
                    open.iter_mut().flatten().last().into_iter().for_each(|member| member.2 += 1);
                }
                open.push(None);
            }
            "member" => {
                teams.entry(number(event, "team")).or_default().size = number(event, "size");
                *open.last_mut().unwrap() =
                    Some((number(event, "team"), number(event, "index"), 0));
            }
            "leave" => {
                if let Some((team, index, barriers)) = open.pop().unwrap() {
                    let members = &mut teams.get_mut(&team).unwrap().members;
                    assert!(members.insert(index, (number(event, "time_ns"), barriers)).is_none());
                }
            }
            _ => {}
        }
    }
    assert!(open.is_empty());
}
