//! The craton-jit process.

pub fn serve(_rendezvous: craton_link::Rendezvous) -> anyhow::Result<()> {
    anyhow::bail!("the JIT service is not implemented")
}
