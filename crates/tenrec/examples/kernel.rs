//! Adds an elementwise kernel, which broadcasts, runs on every thread and fuses like a built-in one.

use tenrec::kernel::{Elem, Kernel};
use tenrec::{DType, Device, Tensor};

fn main() -> tenrec::Result<()> {
    let device = Device::cpu()?;
    device.register(Kernel::new("Swish", &["x"], &[], |call| {
        let x = call.input("x")?.float()?;
        let sigmoid = call.map(Elem::Sigmoid, &[&x], DType::Float32)?;
        call.map(Elem::Mul, &[&x, &sigmoid], DType::Float32)
    }));

    let x = Tensor::new(&[-1.0, 0.0, 1.0], &[3])?;
    println!("{:?}", device.run("Swish", &[&x], &[])?[0].to_vec::<f32>()?);
    Ok(())
}
