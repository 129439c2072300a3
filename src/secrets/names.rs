//! Whether the name of a variable, an option or a macro says that its value is a secret.
//!
//! It goes by whole words, so that `DB_PASS` is one and `NUM_PASSES`, `MAX_TOKENS` and `KEY_BITS` are not.

/// These mean a secret, also at the end of a longer word, as in `PGPASSWORD`.
const SURE: &str = "password passwords passwd passphrase passcode secret secrets apikey accesskey secretkey privatekey \
    authkey authtoken accesstoken apitoken credential credentials authorization sshpass dbpass pgpass webhook rootpw \
    adminpw bindpw dbpw";

/// These have other meanings too: a pass over the data, a key to sort by, a language model's token.
const LIKELY: &str = "pass pw pwd token key auth oauth bearer jwt pat cred creds cookie sig signature license licence";

/// The likely words for what a person makes up.
const CHOSEN: &str = "pass pw pwd";

/// The likely words that are also typed onto the end of another, as in `ADMINPASS`.
const ENDINGS: [&str; 4] = ["pass", "pwd", "token", "key"];

/// After either kind, these make the value a fact about the thing: `PASSWORD_FILE`, `TOKEN_LIMIT`.
const PROPERTIES: &str = "file fd path dir stdin prompt count size len length bits bytes width dim dims type mode method \
    limit max min rate range space index column field name server plugin budget timeout manager remarks rounds";

/// Just before a likely word, these give it its other meaning: `--sort-key`, `--eos-token`, `TWO_PASS`.
const OTHER_MEANINGS: &str = "n num max min per no use with sort hash cache primary partition group join search public \
    eos bos pad unk sep mask stop start end one two single multi first second last forward backward low high band \
    by com sur over under sub pre post render mon don tur hot";

const SWITCHES: &str = "true false yes no on off none auto";

const C_TYPES: &str = "char short int long unsigned float double";

/// These name a secret only if the value looks generated: `API_KEYS` and `SESSION_ID`, but not `--keys 1000`.
const POSSIBLE: &str = "keys tokens cookies session";

/// These name a secret only if the value is some digits: `--pin 4711`, but not `--pin 0-3` or `I_MPI_PIN=1`.
const PINS: &str = "pin pincode puk";

/// Before those, these make the digits a mask of CPUs.
const PINNED: &str = "cpu core thread mpi omp numa";

/// These announce a secret even without a dash or an `=`, as in a `.netrc`.
const PASSWORDS: [&str; 4] = ["password", "passwd", "passphrase", "passcode"];

pub fn is_password(name: &str) -> bool {
    let is_one = |word: &String| PASSWORDS.iter().any(|ending| word.ends_with(ending));
    words_of(name).last().is_some_and(is_one)
}

/// Whether any value could be a secret under this name.
pub fn may_be_secret(name: &str) -> bool {
    words_of(name).iter().any(|word| is_sure(word) || has(LIKELY, word) || has(POSSIBLE, word) || has(PINS, word))
}

pub fn is_secret(name: &str, value: &str) -> bool {
    let words = words_of(name);
    let last = words.iter().rposition(|word| is_sure(word) || has(LIKELY, word));
    let Some(last) = last else {
        return is_pin(&words, value) || words.iter().any(|word| has(POSSIBLE, word)) && looks_generated(value);
    };
    if value.is_empty() || words[last + 1..].iter().any(|word| has(PROPERTIES, word)) {
        return false;
    }
    let before = words[..last].last().map_or("", String::as_str);
    if is_surely_secret(name) {
        return !["no", "ask"].contains(&before);
    }
    let is_number = |most_digits| value.len() <= most_digits && value.bytes().all(|byte| byte.is_ascii_digit());
    let is_small_number = value.len() <= 3 && value.starts_with(|c: char| c.is_ascii_digit());
    let is_fraction = value.len() <= 8 && value.contains(['.', '-']) && value.parse::<f64>().is_ok();
    let is_c_type = value.ends_with("_t") || has(C_TYPES, value);
    let is_the_working_folder = name == "PWD" && value.starts_with('/');
    // In `--key-order random` and `PW_CUTOFF=1200` the word only qualifies another. A person may choose a plain word
    // as a password, but no key or token is one.
    let is_plain_word = value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    let qualifies = last == 0 && words.len() > 1 && (is_number(5) || is_plain_word && !has(CHOSEN, &words[0]));
    let is_setting = is_small_number || is_fraction || is_c_type || has(SWITCHES, value) || qualifies;
    !(is_setting || is_the_working_folder || has(OTHER_MEANINGS, before) && !looks_generated(value))
}

fn is_pin(words: &[String], value: &str) -> bool {
    let words = words.strip_suffix(&["code".to_owned()]).unwrap_or(words);
    let Some((last, before)) = words.split_last() else { return false };
    let is_digits = (4..=12).contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_digit());
    is_digits && has(PINS, last) && !before.last().is_some_and(|word| has(OTHER_MEANINGS, word) || has(PINNED, word))
}

/// No path, and with a long stretch of both letters and digits.
fn looks_generated(value: &str) -> bool {
    let is_mixed = |part: &str| part.contains(char::is_numeric) && part.contains(char::is_alphabetic);
    let mut parts = value.split(|c: char| !c.is_ascii_alphanumeric());
    !value.starts_with(['/', '.', '~']) && parts.any(|part| part.len() >= 16 && is_mixed(part))
}

/// Whatever its value looks like.
pub fn is_surely_secret(name: &str) -> bool {
    words_of(name).iter().any(|word| is_sure(word))
}

fn is_sure(word: &str) -> bool {
    SURE.split(' ').any(|ending| word.ends_with(ending))
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// In lower case. `apiKey2`, `API_KEY_2`, `-DAPI_KEY` and `--api-key` have the same.
fn words_of(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.strip_prefix("-D").unwrap_or(name).chars() {
        if previous.is_ascii_lowercase() && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().flat_map(parts_of).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// A single letter before the ending is no word, as in `-Rpass`.
fn parts_of(word: &str) -> [&str; 2] {
    let head = ENDINGS.iter().find_map(|ending| word.strip_suffix(ending));
    let (head, ending) = word.split_at(head.filter(|head| head.len() > 1 && !is_sure(word)).map_or(0, str::len));
    [head, ending]
}
