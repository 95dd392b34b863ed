//! Several processes' planners against one database in memory. A seeded generator decides who acts
//! next, so statements overtake each other, answers get lost, and processes die.

mod database;
mod process;
mod world;

use world::World;

#[test]
fn limits_hold_and_no_up_is_claimed_twice_whatever_the_order() {
    let mut seen = world::Coverage::default();
    for seed in 0..150 {
        let mut world = World::new(seed);
        for _ in 0..1_200 {
            world.take_random_step();
        }
        world.calm_down();
        world.check_the_end(&mut seen);
    }
    // Otherwise the checks could pass because nothing hard had happened.
    for (what, count) in seen {
        assert!(count >= 20, "{what} happened only {count} times");
    }
}
