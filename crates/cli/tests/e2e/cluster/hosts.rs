//! A cluster on this machine. Each host has a network, a name, a monotonic clock and a local disk
//! of its own. They are joined by a bridge on a login host, and reach nothing else.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::{Mpi, Run, Running, Sandbox, skip};

pub const NODES: usize = 3;

/// Stands in for `ssh`, with as little environment as a login has. Without `--root`, it would
/// leave a chroot.
const AGENT: &str = r#"#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
holder=$(cat "$(dirname "$0")/host-$1") || exit 255
shift
exec nsenter --target "$holder" --net --uts --mount --root --wd $CLOCKS \
    env -i PATH="$PATH" HOME="$(dirname "$0")" TMPDIR="$(dirname "$0")/local" sh -c "$*"
"#;

pub struct Cluster<'a> {
    sandbox: &'a Sandbox,
    /// The names of the network namespaces, and a process that holds each host's others.
    networks: Vec<String>,
    holders: Vec<Running>,
}

/// The login host is number 0.
fn address(host: usize) -> String {
    format!("10.77.0.{}", host + 1)
}

fn ip(line: &str) {
    Command::new("ip").args(line.split(' ')).succeed();
}

impl<'a> Cluster<'a> {
    /// `None`, after saying so, without the privilege.
    pub fn new(sandbox: &'a Sandbox) -> Option<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let prefix =
            format!("weft-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let mut cluster = Self { sandbox, networks: Vec::new(), holders: Vec::new() };
        let has_clocks = Command::new("unshare").args(["--time", "true"]).finish().status.success();
        fs::create_dir(cluster.local()).unwrap();
        for host in 0..=NODES {
            let network = format!("{prefix}-{host}");
            let made = Command::new("ip").args(["netns", "add", &network]).finish();
            if !made.status.success() {
                skip(format_args!("cannot make hosts to test on: {}", made.stderr.trim()));
                return None;
            }
            cluster.networks.push(network);
            cluster.connect(host);
            cluster.boot(host, has_clocks);
        }
        if !has_clocks {
            skip("the test hosts share one clock, as there are no time namespaces");
        }
        let agent = AGENT.replace("$CLOCKS", if has_clocks { "--time" } else { "" });
        fs::write(sandbox.path("agent"), agent).unwrap();
        fs::set_permissions(sandbox.path("agent"), Permissions::from_mode(0o755)).unwrap();
        Some(cluster)
    }

    fn connect(&self, host: usize) {
        let (login, own) = (&self.networks[0], &self.networks[host]);
        if host == 0 {
            ip(&format!("-n {login} link add eth0 type bridge"));
        } else {
            ip(&format!("-n {login} link add port{host} type veth peer name eth0 netns {own}"));
            ip(&format!("-n {login} link set port{host} master eth0 up"));
        }
        ip(&format!("-n {own} address add {}/24 dev eth0", address(host)));
        ip(&format!("-n {own} link set eth0 up"));
        ip(&format!("-n {own} link set lo up"));
    }

    fn boot(&mut self, host: usize, has_clocks: bool) {
        let name = |host| if host == 0 { "login".into() } else { format!("node{host}") };
        let line = |host| format!("{} {}\n", address(host), name(host));
        let names = "127.0.0.1 localhost\n".to_owned() + &String::from_iter((0..=NODES).map(line));
        let own = name(host);
        let script = format!(
            "mount -t tmpfs none local; mount -t tmpfs none /dev/shm; printf '{names}' > local/hosts
             mount --bind local/hosts /etc/hosts; echo {own} > /proc/sys/kernel/hostname
             echo $$ > host-{own}; echo up; exec sleep 900"
        );
        let mut command = self.sandbox.command("ip");
        command.args(["netns", "exec", &self.networks[host], "unshare", "--uts", "--mount"]);
        if has_clocks {
            command.args(["--time", "--fork", "--monotonic", &(host * 1000).to_string()]);
        }
        let mut holder = command.args(["sh", "-ec", &script]).start();
        holder.await_output("up");
        self.holders.push(holder);
    }

    /// A directory whose contents each host has to itself.
    pub fn local(&self) -> PathBuf {
        self.sandbox.path("local")
    }

    /// Runs a line of the shell on a host, in the sandbox.
    pub fn on(&self, host: &str, line: &str) -> Command {
        let (place, home) = (self.sandbox.path(""), self.sandbox.weft_home());
        let line = format!("cd {}; export WEFT_HOME={}; {line}", place.display(), home.display());
        let mut command = self.sandbox.command(self.sandbox.path("agent"));
        command.args([host, &line]);
        command
    }

    /// The start of a line that launches one rank on each node.
    pub fn launcher(&self, mpi: &Mpi) -> String {
        let hosts = Vec::from_iter((1..=NODES).map(|host| format!("node{host}"))).join(",");
        let agent = self.sandbox.path("agent");
        let (agent, launcher) = (agent.display(), &mpi.launcher);
        let own = String::from_iter(mpi.env.iter().map(|(name, value)| format!("{name}={value} ")));
        match mpi.is_open_mpi() {
            true => format!(
                "env {own}{launcher} --allow-run-as-root --host {hosts} -n {NODES} --bind-to none \
                 --mca plm_rsh_agent {agent} --mca plm_rsh_no_tree_spawn 1 --mca pml ob1 \
                 --mca btl self,tcp --mca mpi_yield_when_idle 1"
            ),
            // Without -ppn, Intel's launcher fills a node's cores before it takes the next.
            false => format!(
                "env {own}UCX_TLS=self,tcp {launcher} -hosts {hosts} -n {NODES} -ppn 1 \
                 -launcher ssh -launcher-exec {agent}"
            ),
        }
    }

    /// The processes that run on any of the nodes, with their names.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let of_node = |network: &String| {
            let listed = Command::new("ip").args(["netns", "pids", network]).succeed().stdout;
            Vec::from_iter(listed.lines().map(|pid| pid.parse::<i32>().unwrap()))
        };
        let named = |pid| Some((pid, fs::read_to_string(format!("/proc/{pid}/comm")).ok()?));
        let pids = self.networks[1..].iter().flat_map(of_node);
        pids.filter_map(named).map(|(pid, name)| (pid, name.trim().into())).collect()
    }

    /// Sends a signal to the processes of these names on the nodes, which are all the test's own.
    pub fn signal(&self, names: &[&str], signal: i32) {
        for (pid, _) in self.processes().iter().filter(|(_, name)| names.contains(&&**name)) {
            // SAFETY: has no precondition.
            unsafe { libc::kill(*pid, signal) };
        }
    }
}

impl Drop for Cluster<'_> {
    fn drop(&mut self) {
        for holder in self.holders.drain(..) {
            holder.signal_group(libc::SIGKILL);
            holder.finish();
        }
        if self.networks.len() > 1 {
            let left: Vec<_> = self.processes().into_iter().map(|(_, name)| name).collect();
            self.signal(&Vec::from_iter(left.iter().map(String::as_str)), libc::SIGKILL);
        }
        self.networks.iter().for_each(|network| ip(&format!("netns delete {network}")));
    }
}
