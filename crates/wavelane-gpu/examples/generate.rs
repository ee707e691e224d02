//! Compiles the kernels to the PTX that the crate embeds, and to Metal source. It needs no GPU.
//!
//! `generate FOLDER` writes `NAME.ptx`, `NAME.cu` and `NAME.metal` there, and some traced kernels in
//! `traced/`. `generate FOLDER hip` writes AMD's `NAME.hip` in place of Metal. NVRTC must be on the
//! library path; `scripts/generate` sees to that.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use cubecl::{
    ir::{DeviceIdentity, HardwareProperties, MemoryDeviceProperties},
    prelude::*,
    profile::TimingMethod,
};
use cubecl_cpp::{
    register_supported_types,
    shared::{CompilationOptions, CppCompiler},
    target::{Cuda, Hip, Metal},
};
use cubecl_runtime::compiler::Compiler;
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use rayon::prelude::*;
use wavelane_gpu::kernels::{Kernel, Program, traced_examples};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args().nth(1).ok_or("usage: generate FOLDER")?);
    let properties = Arc::new(properties());
    Kernel::ALL.into_par_iter().try_for_each(|kernel| {
        let program = Program {
            kernel,
            native: true,
            teams: true,
            properties: properties.clone(),
        };
        let (path, source) = (folder.join(kernel.name()), cuda_source(&program)?);
        fs::write(path.with_extension("cu"), &source)?;
        let options = CompileOptions {
            arch: Some("compute_75"),
            fmad: Some(false),
            ..CompileOptions::default()
        };
        write(
            &path,
            &compile_ptx_with_opts(source, options)?.to_src(),
            &program,
        )
    })?;
    let folder = folder.join("traced");
    fs::create_dir_all(&folder)?;
    let examples = traced_examples(&properties).into_par_iter();
    examples.try_for_each(|(name, ptx, program)| write(&folder.join(name), &ptx, &program))
}

fn write(path: &Path, ptx: &str, program: &dyn CubeKernel) -> Result<()> {
    let (definition, options) = (program.define(), CompilationOptions::default());
    let (extension, source) = match env::args().nth(2).as_deref() {
        Some("hip") => (
            "hip",
            CppCompiler::<Hip>::default()
                .compile(definition, &options)?
                .source,
        ),
        _ => (
            "metal",
            CppCompiler::<Metal>::default()
                .compile(definition, &options)?
                .source,
        ),
    };
    fs::write(path.with_extension(extension), source)?;
    Ok(fs::write(path.with_extension("ptx"), ptx)?)
}

fn cuda_source(program: &dyn CubeKernel) -> Result<String> {
    let mut options = CompilationOptions::default();
    options.supports_features.grid_constants = true;
    let compiled = CppCompiler::<Cuda>::default().compile(program.define(), &options)?;
    // All lanes make each shuffle together. Asking which are active is slower, and can miss some.
    let source = compiled.source.replace("__activemask()", "0xffffffffu");
    // With a fixed size of shared memory, the PTX says all that a launch needs.
    let fixed = |line: &str| match line.strip_prefix("extern __shared__") {
        Some(rest) => format!(
            "__shared__{}\n",
            rest.replace("[]", &format!("[{}]", compiled.shared_memory_size))
        ),
        None => format!("{line}\n"),
    };
    Ok(source.lines().map(str::trim_start).map(fixed).collect())
}

/// What every supported NVIDIA, AMD and Apple device has.
fn properties() -> DeviceProperties {
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: 32,
        plane_size_max: 32,
        max_bindings: 31,
        max_shared_memory_size: 32 << 10,
        max_cube_count: (i32::MAX as u32, 65535, 65535),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        num_streaming_multiprocessors: None,
        num_cpu_cores: None,
        last_level_cache_size: None,
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        max_vector_size: 4,
        cube_mma_reserved_shared_memory: 0,
    };
    let memory = MemoryDeviceProperties::new(1 << 32, 256);
    let mut properties = DeviceProperties::new(
        Default::default(),
        memory,
        hardware,
        TimingMethod::System,
        DeviceIdentity::default(),
    );
    register_supported_types(&mut properties);
    properties
}
