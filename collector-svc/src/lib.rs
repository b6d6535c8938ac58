//! The craton-gc process.

pub fn serve(_rendezvous: craton_link::Rendezvous) -> anyhow::Result<()> {
    anyhow::bail!("the collector service is not implemented")
}
