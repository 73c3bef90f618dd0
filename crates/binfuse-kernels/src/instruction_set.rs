//! The choice of SIMD instructions at run time.

use fearless_simd::Level;

/// SIMD instructions that this processor is known to have.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(pub(crate) Level);

impl InstructionSet {
    /// The widest.
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// All of them, narrowest first.
    pub fn all() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            best.as_sse2().map(Level::Sse2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_avx2().map(Level::Avx2),
            best.as_avx512().map(Level::Avx512),
        ];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let levels = [Some(best)];
        levels.into_iter().flatten().map(Self).collect()
    }
}

impl std::fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let level = format!("{:?}", self.0).to_uppercase();
        f.write_str(level.split('(').next().unwrap_or_default())
    }
}
