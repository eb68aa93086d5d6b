// Returns to each invocation the `$combine` of the `partial` of the whole workgroup, with two barriers. Every subgroup
// reduces all of `partials`, since WGSL does not specify which invocations form a subgroup.
fn $function(local_index: u32, partial: Partial) -> Partial {
    let subgroup_len = subgroupAdd(1u);
    let subgroup_rank = subgroupExclusiveAdd(1u);
    partials[local_index] = partial;
    workgroupBarrier();
    var total = $identity;
    for (var index = subgroup_rank; index < $WORKGROUP_SIZE; index += subgroup_len) {
        total = $combine(total, partials[index]);
    }
    workgroupBarrier();
    return reduce_subgroup_$combine(total);
}
