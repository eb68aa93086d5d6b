//! Sharing a wgpu device and its buffers with the application.

use std::sync::mpsc;
use tenrec::wgpu::{self, BufferUsages};
use tenrec::{DType, Device, Tensor};

const LEN: usize = 5000;

/// Opens a device with WebGPU's default limits. wgpu panics on any error that Tenrec leaves uncaptured.
fn open_application_device() -> (wgpu::Device, wgpu::Queue) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    pollster::block_on(adapter.request_device(&Default::default())).unwrap()
}

fn create_buffer(device: &wgpu::Device, size_bytes: usize, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: size_bytes as u64,
        usage,
        mapped_at_creation: false,
    })
}

fn create_source_buffer(device: &wgpu::Device, bytes: &[u8]) -> wgpu::Buffer {
    let buffer = create_buffer(device, bytes.len(), BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
    device.queue().write_buffer(&buffer, 0, bytes);
    buffer
}

/// Copies `tensor` to a buffer of `size_bytes`, and reads that with wgpu.
fn export_bytes(device: &wgpu::Device, tensor: &Tensor, size_bytes: usize) -> Vec<u8> {
    let buffer = create_buffer(device, size_bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
    tensor.copy_to_wgpu_buffer(&buffer).unwrap();
    let (sender, receiver) = mpsc::channel();
    buffer.map_async(wgpu::MapMode::Read, .., move |status| sender.send(status).unwrap());
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    receiver.recv().unwrap().unwrap();
    buffer.get_mapped_range(..).unwrap().to_vec()
}

#[test]
fn computes_from_a_buffer_to_a_buffer_on_the_applications_device() {
    let (wgpu_device, queue) = open_application_device();
    let device = Device::from_wgpu(&wgpu_device, &queue).unwrap();
    assert_eq!(device.wgpu_device().unwrap(), wgpu_device);
    let elements = Vec::from_iter((0..LEN).map(|index| index as f32));
    let source = create_source_buffer(&wgpu_device, bytemuck::cast_slice(&elements));
    let x = Tensor::from_wgpu_buffer(&device, &source, &[50, 100], DType::Float32).unwrap();
    let y = (&x * 2.0).unwrap();
    // The tensor is a copy, although `y` is still pending.
    queue.write_buffer(&source, 0, &[0; 4 * LEN]);
    let expected = Vec::from_iter(elements.iter().map(|element| 2.0 * element));
    assert_eq!(export_bytes(&wgpu_device, &y, 4 * LEN), bytemuck::cast_slice::<_, u8>(&expected));
    assert_eq!(x.to_vec::<f32>().unwrap(), elements);

    let bytes = create_source_buffer(&wgpu_device, &[1, 2, 255, 9]);
    let narrow = Tensor::from_wgpu_buffer(&device, &bytes, &[3], DType::Uint8).unwrap();
    assert_eq!(narrow.cast(DType::Int32).unwrap().to_vec::<i32>().unwrap(), [1, 2, 255]);
    let on_host = Tensor::new(&[7, -1], &[2]).unwrap().to(&device);
    assert_eq!(export_bytes(&wgpu_device, &on_host, 8), [7, 0, 0, 0, 255, 255, 255, 255]);
    let empty = Tensor::from_wgpu_buffer(&device, &bytes, &[0, 2], DType::Float32).unwrap();
    assert_eq!(export_bytes(&wgpu_device, &empty, 4), [0; 4]);
}

#[test]
fn rejects_an_unsuitable_buffer_and_stays_usable() {
    let (wgpu_device, queue) = open_application_device();
    let device = Device::from_wgpu(&wgpu_device, &queue).unwrap();
    let (valid, destroyed) = (create_source_buffer(&wgpu_device, &[0; 8]), create_source_buffer(&wgpu_device, &[0; 8]));
    destroyed.destroy();
    let foreign = create_source_buffer(&open_application_device().0, &[0; 8]);
    let storage = create_buffer(&wgpu_device, 8, BufferUsages::STORAGE);
    let x = Tensor::new(&[1.0, 2.0], &[2]).unwrap().to(&device);
    let import = |device, buffer, len, dtype| Tensor::from_wgpu_buffer(device, buffer, &[len], dtype).map(drop);
    for (outcome, expected) in [
        (import(&device, &valid, 3, DType::Float32), "at least 12 bytes, got 8"),
        (import(&device, &storage, 2, DType::Float32), "COPY_SRC"),
        (import(&device, &destroyed, 2, DType::Float32), "destroyed"),
        (import(&device, &foreign, 2, DType::Float32), "cannot copy"),
        (import(&device, &valid, 2, DType::Bool), "expected a numeric dtype"),
        (import(&Device::cpu().unwrap(), &valid, 2, DType::Float32), "expected a GPU device"),
        (x.copy_to_wgpu_buffer(&storage), "COPY_DST"),
        (x.copy_to_wgpu_buffer(&destroyed), "destroyed"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "expected {expected:?} in {message:?}");
    }
    assert_eq!(export_bytes(&wgpu_device, &x, 8), bytemuck::cast_slice::<_, u8>(&[1f32, 2.0]));
}

fn negate_ones(device: &Device) -> tenrec::Result<f32> {
    Ok((-Tensor::new(&[1.0; LEN], &[LEN])?.to(device))?.to_vec::<f32>()?[0])
}

#[test]
fn the_loss_of_the_applications_device_is_an_error() {
    let (wgpu_device, queue) = open_application_device();
    let device = Device::from_wgpu(&wgpu_device, &queue).unwrap();
    assert_eq!(negate_ones(&device).unwrap(), -1.0);
    wgpu_device.destroy();
    assert!(negate_ones(&device).unwrap_err().to_string().contains("the GPU failed"));
}

#[test]
fn the_shared_gpu_is_opened_again_after_a_loss() {
    let lost = Device::gpu().unwrap();
    assert_eq!(negate_ones(&lost).unwrap(), -1.0);
    lost.wgpu_device().unwrap().destroy();
    assert_eq!(negate_ones(&Device::gpu().unwrap()).unwrap(), -1.0);
    assert!(negate_ones(&lost).unwrap_err().to_string().contains("the GPU was lost"));
}
