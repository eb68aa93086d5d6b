// Reductions over a subgroup, each named after the elementwise function that it folds.

fn reduce_subgroup_Add(a: u32) -> u32 { return as_u32(subgroupAdd(as_f32(a))); }

fn reduce_subgroup_Mul(a: u32) -> u32 { return as_u32(subgroupMul(as_f32(a))); }

// It compares integers with the order of the floats, and NaN as the greatest.
fn reduce_subgroup_Max(a: u32) -> u32 {
    let key = subgroupMax(select(a ^ select(SIGN_BIT, ~0u, a >= SIGN_BIT), ~0u, is_nan(a)));
    return key ^ select(~0u, SIGN_BIT, key >= SIGN_BIT);
}

fn reduce_subgroup_Min(a: u32) -> u32 { return reduce_subgroup_Max(a ^ SIGN_BIT) ^ SIGN_BIT; }

fn reduce_subgroup_IntAdd(a: u32) -> u32 { return subgroupAdd(a); }

fn reduce_subgroup_IntMul(a: u32) -> u32 { return subgroupMul(a); }

fn reduce_subgroup_IntMax(a: u32) -> u32 { return subgroupMax(a ^ SIGN_BIT) ^ SIGN_BIT; }

fn reduce_subgroup_IntMin(a: u32) -> u32 { return subgroupMin(a ^ SIGN_BIT) ^ SIGN_BIT; }
