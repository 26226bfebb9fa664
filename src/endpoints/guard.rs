//! Keeps URLs that customers wrote away from the operator's own networks.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs};
use std::sync::LazyLock;

use async_trait::async_trait;
use ipnet::IpNet;
use tokio::sync::Semaphore;

use crate::destination::url::Network;

/// What is not the public internet, by IANA's special-purpose registries. The first match names it.
const CLOSED: [(&str, &[&str]); 6] = [
    ("loopback", &["127.0.0.0/8", "::1/128"]),
    ("metadata", &["169.254.169.254/32", "100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::254/128"]),
    ("link-local", &["169.254.0.0/16", "fe80::/10"]),
    ("private", &["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fec0::/10"]),
    ("multicast", &["224.0.0.0/4", "ff00::/8"]),
    (
        "reserved",
        &[
            "0.0.0.0/8",
            "192.0.0.0/24",
            "192.0.2.0/24",
            "192.88.99.0/24",
            "198.18.0.0/15",
            "198.51.100.0/24",
            "203.0.113.0/24",
            "240.0.0.0/4",
            // All but 2000::/3, and then the parts of that which are set aside.
            "::/3",
            "4000::/2",
            "8000::/1",
            "2001::/23",
            "2001:db8::/32",
            "3fff::/20",
        ],
    ),
];

static RANGES: LazyLock<Vec<(IpNet, &str)>> = LazyLock::new(|| {
    let ranges = CLOSED.iter().flat_map(|(kind, ranges)| ranges.iter().map(move |range| (range, *kind)));
    ranges.map(|(range, kind)| (range.parse().expect("the table is valid"), kind)).collect()
});

/// A lookup that hangs cannot be cancelled. Half of tokio's blocking threads are left for the store.
static LOOKUPS: Semaphore = Semaphore::const_new(256);

const METADATA_NAMES: [&str; 4] = ["metadata", "metadata.goog", "metadata.google.internal", "instance-data"];

pub(super) struct Guard {
    allowed: Vec<IpNet>,
}

impl Guard {
    pub(super) fn new(allowed: &[IpNet]) -> Self {
        Self { allowed: allowed.to_vec() }
    }

    /// The kind of closed range that an address lies in, if any.
    fn closed(&self, address: IpAddr) -> Option<&'static str> {
        let address = address.to_canonical();
        if self.allowed.iter().any(|range| range.contains(&address)) {
            return None;
        }
        let reached = match address {
            IpAddr::V6(address) => behind_gateway(address).map_or(address.into(), IpAddr::V4),
            IpAddr::V4(_) => address,
        };
        RANGES.iter().find(|(range, _)| range.contains(&reached)).map(|(_, kind)| *kind)
    }

    /// Names whose meaning is fixed, so that they are refused wherever the endpoint is created.
    fn known(&self, host: &str) -> Option<Vec<IpAddr>> {
        let host = host.trim_end_matches('.');
        if host.rsplit('.').next() == Some("localhost") {
            let both = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            let open: Vec<_> = both.into_iter().filter(|address| self.closed(*address).is_none()).collect();
            return Some(if open.is_empty() { both.into() } else { open });
        }
        METADATA_NAMES.contains(&host).then(|| vec![Ipv4Addr::new(169, 254, 169, 254).into()])
    }
}

/// The IPv4 address that a NAT64 or 6to4 gateway would pass this one on to.
fn behind_gateway(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

#[async_trait]
impl Network for Guard {
    async fn lookup(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        if let Some(addresses) = self.known(host) {
            return Ok(addresses);
        }
        let (turn, host) = (LOOKUPS.acquire().await.map_err(io::Error::other)?, host.to_owned());
        let lookup = move || {
            let _turn = turn;
            Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
        };
        tokio::task::spawn_blocking(lookup).await?
    }

    /// Customers may be shown the error, so it does not say what an internal name resolves to.
    fn check(&self, address: IpAddr) -> Result<(), String> {
        self.closed(address).map_or(Ok(()), |kind| {
            Err(format!(
                "the URL leads to a {kind} address, which `[endpoints] allow_networks` does not open"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use url::{Host, Url};

    use super::*;

    /// The verdict on a URL's host, which must be an address or a known name. Nothing is looked up or dialled.
    fn verdict(allowed: &[&str], host: &str) -> Option<&'static str> {
        let guard = Guard { allowed: allowed.iter().map(|range| range.parse().unwrap()).collect() };
        let addresses = match Url::parse(&format!("https://{host}/")).unwrap().host().unwrap() {
            Host::Ipv4(address) => vec![address.into()],
            Host::Ipv6(address) => vec![address.into()],
            Host::Domain(name) => guard.known(name).unwrap(),
        };
        addresses.into_iter().find_map(|address| guard.closed(address))
    }

    #[test]
    fn closed_ranges_are_refused_in_every_spelling() {
        for (kind, hosts) in [
            (
                "loopback",
                "127.0.0.1 127.255.255.255 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1.",
            ),
            ("loopback", "%31%32%37.0.0.1 １２７。０。０。１ localhost LOCALHOST. app.localhost"),
            ("loopback", "[::1] [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1] [::FFFF:7f00:1] [2002:7f00:1::]"),
            (
                "private",
                "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255 012.1",
            ),
            ("private", "100.64.0.0 100.127.255.255 [fc00::] [fdff::1] [fec0::1] [64:ff9b::10.0.0.1]"),
            ("link-local", "169.254.0.0 169.254.170.2 169.254.255.255 [fe80::1] [febf::1]"),
            ("metadata", "169.254.169.254 0xa9fea9fe 2852039166 [::ffff:a9fe:a9fe] [64:ff9b::a9fe:a9fe]"),
            ("metadata", "100.100.100.200 168.63.129.16 [fd00:ec2::254] Metadata.Google.Internal. metadata"),
            ("multicast", "224.0.0.1 239.255.255.255 [ff02::1]"),
            ("reserved", "0 0.0.0.0 0.1.2.3 192.0.0.192 198.18.0.1 240.0.0.1 255.255.255.255 [::]"),
            ("reserved", "[::127.0.0.1] [::ffff:0:7f00:1] [64:ff9b:1::1] [2001::1] [2001:db8::1] [100::1]"),
        ] {
            for host in hosts.split(' ') {
                assert_eq!(verdict(&[], host), Some(kind), "{host}");
            }
        }
    }

    #[test]
    fn the_public_neighbours_of_closed_ranges_pass() {
        let hosts = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 \
                     169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 \
                     223.255.255.255 [2001:200::1] [2a00::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1]";
        for host in hosts.split(' ') {
            assert_eq!(verdict(&[], host), None, "{host}");
        }
    }

    #[test]
    fn allow_networks_opens_only_what_it_names() {
        let allowed = ["10.1.0.0/16", "127.0.0.1/32"];
        for host in ["10.1.2.3", "[::ffff:10.1.2.3]", "127.0.0.1", "localhost"] {
            assert_eq!(verdict(&allowed, host), None, "{host}");
        }
        for host in ["10.2.0.1", "127.0.0.2", "[::1]", "169.254.169.254", "[64:ff9b::10.1.2.3]"] {
            assert!(verdict(&allowed, host).is_some(), "{host}");
        }
    }
}
