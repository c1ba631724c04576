use super::*;

fn search(patterns: &[&str]) -> PatternSearch {
    PatternSearch::with_capacity(
        &Vec::from_iter(patterns.iter().map(|it| it.to_string())),
        MAX_CACHE_BYTES,
    )
}

#[test]
fn lanes_note_exactly_the_blocks_in_which_a_match_ends() {
    // The second and third can be longer than a lane, and than all lanes together.
    let search = search(&["abc", "<[^>]*>", "a +c", r"b\z"]);
    let reader = search.reader();
    for seed in 0..60 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut text = String::new();
        for _ in 0..rng.usize(..60) {
            text += rng.choice(["a", "ab", "abc", "b", "c", "<", ">"]).unwrap();
            let most = rng.choice([0, 3, 40, 100, 1500]).unwrap();
            text += &" ".repeat(rng.usize(..=most));
        }
        let (mut expected, mut is_open) = (vec![0; text.len().div_ceil(BLOCK_BYTES)], false);
        for (at, byte) in text.bytes().enumerate() {
            let before = &text.as_bytes()[..at];
            let ends = [
                byte == b'c' && before.ends_with(b"ab"),
                byte == b'>' && is_open,
                byte == b'c' && before.ends_with(b" ") && before.trim_ascii_end().ends_with(b"a"),
                byte == b'b' && at + 1 == text.len(),
            ];
            is_open = byte == b'<' || is_open && byte != b'>';
            for (pattern, ends) in ends.into_iter().enumerate() {
                expected[at / BLOCK_BYTES] |= PatternSet::from(ends) << pattern;
            }
        }
        let hits = reader.hits(&text);
        let found = (0..text.len()).step_by(BLOCK_BYTES).map(|at| hits.within(at..at + 1));
        assert_eq!(Vec::from_iter(found), expected, "seed {seed}");
    }
}

#[test]
fn lines_reach_from_the_break_before_a_match_to_the_one_after_it() {
    let line = |word: &str| format!("{word:199}\n");
    let text = ["", "hit", "", "", "", "hit", "hit", ""].map(line).concat();
    let hits = search(&["none", "hit"]).reader().hits(&text);
    let lines = |range, patterns| {
        Vec::from_iter(hits.lines(&text, range, patterns).map(|it| (it.start, it.end)))
    };
    assert_eq!(lines(0..1600, 2), [(0, 399), (799, 1199), (1199, 1399)]);
    assert_eq!(lines(195..300, 2), [(195, 300)]);
    assert_eq!(lines(0..1600, 1), []);
}

#[test]
fn a_text_that_needs_too_many_states_matches_everywhere_and_the_next_reader_starts_afresh() {
    let search = PatternSearch::with_capacity(&["a[ab]{12}c".to_owned()], 16 << 10);
    let rng = &mut fastrand::Rng::with_seed(1);
    let hostile: String = (0..5000).map(|_| rng.choice(['a', 'b']).unwrap()).collect();
    let reader = search.reader();
    assert_eq!(reader.hits("abc").anywhere(), 0);
    assert_eq!(reader.hits(&hostile).within(100..101), PatternSet::MAX);
    assert_eq!(reader.hits("abc").anywhere(), PatternSet::MAX);
    drop(reader);
    assert_eq!(search.reader().hits("abc").anywhere(), 0);
    assert_eq!(search.reader().hits("abbbbbbbbbbbbc").anywhere(), 1);
}

#[test]
fn only_the_same_patterns_share_an_automaton() {
    let [one, same, other] =
        ["shared", "shared", "other"].map(|it| PatternSearch::shared(&[it.into()]));
    assert!(Arc::ptr_eq(&one, &same));
    assert_eq!([one, other].map(|it| it.reader().hits("shared").anywhere()), [1, 0]);
}
