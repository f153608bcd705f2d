//! Questions about the host that templates ask.

mod programs;
mod system;

use sylvite_common::function::Function;
use sylvite_common::functions;

pub const FUNCTIONS: &[Function] =
    functions![programs::which, programs::which_bin, programs::has_exec, system::zone_serial,];

#[cfg(test)]
mod tests {
    use crate::tests::Minion;

    #[tokio::test]
    async fn the_host_answers() {
        let minion = Minion::new("file_client: local\ngrains: {dnsserial_z: 2999010105}\n");
        for (line, expected) in [
            ("cmd.which /bin/sh", "/bin/sh"),
            ("cmd.which /etc/passwd", "None"),
            ("cmd.has_exec sh", "True"),
            ("cmd.which_bin '[no-such-program, /bin/sh]'", "/bin/sh"),
            ("environ.get NO_SUCH_VARIABLE d", "d"),
            ("status.time %%", "%"),
            ("dnsutil.serial z", "2999010105"),
            ("dnsutil.serial z update=True", "2999010106"),
            ("network.calc_net 10.1.2.3 255.255.0.0", "10.1.0.0/16"),
            ("network.ip_in_subnet 10.1.2.3 10.0.0.0/8", "True"),
        ] {
            minion.check(line, 0, expected).await;
        }
    }
}
