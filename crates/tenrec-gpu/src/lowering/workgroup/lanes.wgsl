// Divides a workgroup among *items*, each of which `$lane_count` invocations (its *lanes*) compute together.
// The lanes of an item are `1 << $lane_shift` invocations apart. The kernel declares the type `Partial`.

var<workgroup> partials: array<Partial, $WORKGROUP_SIZE>;

fn get_lane(local_index: u32) -> u32 {
    return (local_index >> $lane_shift) & ($lane_count - 1u);
}

fn get_item(workgroup_index: u32, local_index: u32) -> u32 {
    let item_group = ((workgroup_index * $WORKGROUP_SIZE + local_index) >> $lane_shift) / $lane_count;
    return (item_group << $lane_shift) + (local_index & ((1u << $lane_shift) - 1u));
}
