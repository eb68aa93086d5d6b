use crate::support::{create_test_directory, encode_npy};
use tenrec::{DType, Error, Result, Tensor};

fn read_bytes(test_name: &str, bytes: Vec<u8>) -> Result<Tensor> {
    let path = create_test_directory(test_name).join("x.npy");
    std::fs::write(&path, bytes).unwrap();
    Tensor::read_npy(path)
}

#[test]
fn reads_every_byte_order_and_memory_order() -> Result<()> {
    let cases: [(_, &[f32]); 6] = [
        (encode_npy("<f8", "False", "", &1.5f64.to_le_bytes()), &[1.5]),
        (encode_npy(">f4", "False", "1,", &2.5f32.to_be_bytes()), &[2.5]),
        (encode_npy("<f2", "False", "1,", &[0, 0xc1]), &[-2.5]),
        (encode_npy("<i8", "False", "1,", &(-7i64).to_le_bytes()), &[-7.0]),
        (encode_npy("|u1", "True", "2, 3", &[1, 4, 2, 5, 3, 255]), &[1.0, 2.0, 3.0, 4.0, 5.0, 255.0]),
        (encode_npy("|b1", "False", "0, 2", &[]), &[]),
    ];
    for (bytes, expected) in cases {
        assert_eq!(read_bytes("layouts", bytes)?.cast(DType::Float32)?.to_vec::<f32>()?, expected);
    }
    assert_eq!(
        read_bytes("layouts", encode_npy("<U2", "False", "1,", &[0xe9, 0, 0, 0, 0, 0, 0, 0]))?.to_vec::<String>()?,
        ["é"]
    );
    Ok(())
}

#[test]
fn round_trips_tensors() -> Result<()> {
    let path = create_test_directory("written").join("x.npy");
    let round_trip = |tensor: Tensor| tensor.write_npy(&path).and_then(|()| Tensor::read_npy(&path));
    assert_eq!(round_trip(Tensor::new(&[true, false], &[2, 1])?)?.to_vec::<bool>()?, [true, false]);
    assert_eq!(round_trip(Tensor::scalar([1.0, -2.0])?)?.to_scalar::<[f32; 2]>()?, [1.0, -2.0]);
    assert_eq!(round_trip(Tensor::new(&["ab", ""].map(String::from), &[2])?)?.to_vec::<String>()?, ["ab", ""]);
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_float() || dtype.is_integer()) {
        let tensor = Tensor::new(&[1, (1i64 << 60) + 1, 3], &[3])?.cast(dtype)?;
        let result = round_trip(tensor.clone())?;
        assert_eq!((result.dtype(), result.equal(tensor)?.to_vec::<bool>()?), (dtype, vec![true; 3]));
    }
    assert_eq!(round_trip(Tensor::range(0, 3)?)?.shape(), [3]);
    assert_eq!(std::fs::metadata(&path).unwrap().len() % 64, 12);
    Ok(())
}

#[test]
fn rejects_invalid_files() {
    let cases = [
        (encode_npy("<f4", "False", "2,", &[0; 4]), "8 bytes"),
        (encode_npy("<c16", "False", "", &[0; 16]), "the dtype c16 is not supported"),
        (encode_npy("|O", "False", "1,", &[]), "objects"),
        (b"PK".to_vec(), "not a .npy file"),
    ];
    for (bytes, expected) in cases {
        let error = read_bytes("bad", bytes).err();
        assert!(matches!(&error, Some(Error::File { reason, .. }) if reason.contains(expected)), "{error:?}");
    }
}
