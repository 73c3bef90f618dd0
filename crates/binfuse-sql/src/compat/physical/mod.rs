//! Remedies for physical plans, and for how their nodes run.

mod aggregate_statistics;
mod dictionary_keys;
mod filter_names;
mod filter_projections;
mod grouping_sets;
mod lost_order;
mod merge_join_filters;
mod nested_filters;
mod nested_loop_spill;
mod nested_top_k;
mod null_peers;
mod offset_order;
mod outer_constants;
mod parquet_bounds;
mod physical_rule;
mod sort_pushdown;
mod sort_slices;
mod window_keys;
mod window_spill;
mod wrapper;

use std::sync::Arc;

use datafusion::physical_optimizer::PhysicalOptimizerRule;

use physical_rule::rule;

type PhysicalRule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// False beliefs are taken away before any rule acts on them. Faulty nodes are replaced once no rule
/// can bring them back.
pub fn mend_rules(rules: &[PhysicalRule]) -> Vec<PhysicalRule> {
    let first = [
        rule(
            "binfuse_merge_join_filters",
            merge_join_filters::hash_instead,
        ),
        rule("binfuse_parquet_bounds", parquet_bounds::distrust),
        rule("binfuse_grouping_sets", grouping_sets::forget_order),
        rule("binfuse_dictionary_keys", dictionary_keys::decode),
        rule("binfuse_offset_order", offset_order::skip_first),
    ];
    (first.into_iter())
        .chain(rules.iter().cloned().flat_map(mend))
        .chain([rule("binfuse_nested_top_k", nested_top_k::sort_in_full)])
        .chain(wrapping_rules())
        .collect()
}

fn mend(original: PhysicalRule) -> Vec<PhysicalRule> {
    match original.name() {
        "FilterPushdown" | "FilterPushdown(Post)" => vec![
            Arc::new(nested_filters::Kept(Arc::new(filter_names::Fenced(
                original,
            )))),
            rule("binfuse_float_filters", parquet_bounds::hide_floats),
        ],
        "EnsureRequirements" => vec![
            rule("binfuse_outer_constants", outer_constants::forget),
            rule("binfuse_window_keys", window_keys::forget),
            Arc::new(sort_pushdown::Fenced(original)),
        ],
        "ProjectionPushdown" => vec![
            rule("binfuse_filter_projections", filter_projections::separate),
            original,
        ],
        "aggregate_statistics" => vec![Arc::new(aggregate_statistics::CountsOnly(original))],
        "SanityCheckPlan" => vec![rule("binfuse_lost_order", lost_order::sort_again), original],
        _ => vec![original],
    }
}

/// A session's last rules, which change only how nodes are run. Their wrappers cannot be encoded,
/// so on a cluster it is each executor that applies them.
pub fn wrapping_rules() -> Vec<PhysicalRule> {
    vec![
        rule("binfuse_null_peers", null_peers::wait_for_all),
        rule("binfuse_nested_loop_spill", nested_loop_spill::wrap),
        rule("binfuse_sort_slices", sort_slices::wrap),
        rule("binfuse_window_spill", window_spill::wrap),
    ]
}
