//! Holds the GPU to a scalar interpreter: on wgpu always, and on CUDA too when
//! `BINFUSE_TEST_CUDA=1`. Mesa's lavapipe serves as a wgpu adapter where there is no GPU.

#[cfg(test)]
mod conformance {
    mod harness;
    mod interpreter;
    mod operations;
    mod running;
    mod search;
}
