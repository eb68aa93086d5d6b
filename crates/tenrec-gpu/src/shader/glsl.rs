//! Translates a fragment shader for WebGL2.

use naga::back::glsl::{Options, PipelineOptions, Version, Writer, WriterFlags};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use tenrec_core::{Error, Result};

/// Translates the WGSL fragment shader `source` to GLSL ES 3.00. The texture at binding `n` becomes the uniform
/// `_group_0_binding_n_fs`.
pub fn translate_to_glsl(source: &str) -> Result<String> {
    // Formatting naga's own errors would add to the size of the wasm module.
    let create_error = |phase: &str| Error::Internal(format!("naga could not {phase} this shader:\n{source}"));
    let module = naga::front::wgsl::parse_str(source).map_err(|_| create_error("parse"))?;
    let mut validator = Validator::new(ValidationFlags::empty(), Capabilities::empty());
    let info = validator.validate(&module).map_err(|_| create_error("analyze"))?;
    let version = Version::Embedded { version: 300, is_webgl: true };
    let options = Options { version, writer_flags: WriterFlags::empty(), ..Options::default() };
    let entry_point =
        PipelineOptions { shader_stage: naga::ShaderStage::Fragment, entry_point: "main".into(), multiview: None };
    let mut glsl = String::new();
    // The default policy adds no bounds checks, since WebGL has its own.
    Writer::new(&mut glsl, &module, &info, &options, &entry_point, Default::default())
        .and_then(|mut writer| writer.write())
        .map_err(|_| create_error("translate"))?;
    Ok(glsl)
}
