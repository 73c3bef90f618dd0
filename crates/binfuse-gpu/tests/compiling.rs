//! Counts kernels, so it has a process to itself.

#[cfg(test)]
mod compiling {
    use binfuse_gpu::{Gpu, Runtime};
    use binfuse_plan::program::{Binary, Builder, Column, NanOrder, Output, Storage, Table};

    fn run(gpu: &Gpu, edges: i64, factor: u32, rows: usize) {
        let mut code = Builder::default();
        let x = code.load(Column::from_values(Storage::I64, vec![edges - 1; rows]));
        let table = Column::from_values(Storage::I64, Vec::from_iter(0..edges));
        let count = code.search(&Table::new(table), x, NanOrder::Greatest);
        let slot = code.with(Binary::Multiply, count, factor);
        let storage = Storage::U32;
        let outputs = gpu.run(&code.finish(&[Output { slot, storage }]), rows);
        let expected = vec![(edges as u32 - 1) * factor; rows];
        assert_eq!(outputs.unwrap()[0].typed_data::<u32>(), expected);
    }

    #[test]
    fn new_constants_tables_and_lengths_compile_nothing() {
        let has_cuda = std::env::var("BINFUSE_TEST_CUDA").is_ok_and(|setting| setting == "1");
        for runtime in has_cuda
            .then_some(Runtime::Cuda(0))
            .into_iter()
            .chain([Runtime::Wgpu])
        {
            let gpu = Gpu::open(runtime).unwrap();
            run(&gpu, 5000, 2, 1);
            // The program's, and the two that build indexes.
            assert_eq!(gpu.kernel_count(), 3);
            for (edges, factor, rows) in [(3, 7, 10), (300, 9, 5000), (70_000, 11, 77)] {
                run(&gpu, edges, factor, rows);
            }
            assert_eq!(gpu.kernel_count(), 3);
        }
    }
}
