use proptest::prelude::*;

use super::*;

/// In each case, what stands between « and » is to be masked, and nothing else.
fn clear_and_masked(case: &str) -> (String, String) {
    let kept = case.split(['«', '»']).step_by(2);
    (case.replace(['«', '»'], ""), kept.collect::<Vec<_>>().join(MASK))
}

#[test]
fn secrets_in_a_script_or_in_flags_are_masked() {
    for case in [
        "DB_PASSWORD=«a1» PGPASSWORD='«two words»' ./app --n=3",
        "export HF_TOKEN=«a1»; ./app --api-key «a2» --password \"«a 3»\" -n 4 && echo done",
        "./app '--passphrase=«two words»' --secret='«it'\\''s»' input",
        "clang -O2 -D API_TOKEN=«a1» -DKEY=\\\"«a\\ 2»\\\" -DdbPass=«a3» -D BLOCK=64",
        "curl -H 'Authorization: Bearer «a1»' -H \"X-Api-Key: «a2»\" -u me:«a3» https://host/",
        "wget 'https://host/data?page=2&access_token=«a1»&sig=«a%2B2»&rows=5' -O out",
        "psql postgres://me:«p@s/s:1»@host:5432/db redis://:«a1»@cache me:«a2»@tcp(host)/db",
        "git clone https://x-access-token:«a1»@host/repo https://«0123456789abcdef0123»@host/repo",
        "Server=db;Uid=me;Pwd=«a;1»;Database=runs",
        r#"{"user": "me", "password": "«a\"1 2»","apiKey":"«a2»", "rows": 5}"#,
        "./fetch «hf_0a1B2c3D4e5F6g7H8i9J» model",
        "mysql -u me -p«a1» runs; sshpass -p «a2» ssh -p 22 host",
        "mpiexec -genv LICENSE_KEY «a1» -genv SIDE 4 ./app",
        "AWS_SECRET_ACCESS_KEY=«a/1+2» FILE_SERVER_PASSWORD=«1» TOKEN_2=«é»",
        "ADMINPASS=«a» GITHUBTOKEN=«a» ROOTPW=«a» PASS_DB=«word» TOKEN_GITHUB=«a1» keytool -storepass «a»",
        "API_KEYS=«0a1b2c3d4e5f6a7b,8c» PRIMARY_KEY=«0a1b2c3d4e5f6a7b==» SESSION_ID=«0a1b2c3d4e5f6a7b»",
        r#"./app "--password" "«a 1»" '--token' '«a2»' -u admin -p «a3» --user "me" -P '«a 4»' -n 4"#,
        r#"os.environ['API_KEY'] = '«a1»'; connect(password => "«a2»")"#,
        "curl -su me:«123456» -ume:«a1» https://hooks.slack.com/services/«T0/B0/a1» -o out",
        "sqlplus me/«a1»@db jdbc:oracle:thin:me/«a2»@host:1521/db; smbclient -U me%«a3» //host/share",
        "7z x -p«a1» in.7z; unzip -P «a2» in.zip; aws configure set aws_secret_access_key «a3»",
        "cd a && echo «word» | docker login -u me --password-stdin host; echo 100 | ./app",
        r#"printf '%s\n' "«a|1 2»" | gpg --passphrase-fd 0 -d in; echo -n '«a2»'|sudo -S ./app"#,
        "echo «me:a1» | sudo chpasswd; tool --token-file /dev/stdin <<< '«a 2»' -n 4",
        "machine host login me password «word» port 21; ./app db_password «a1» 100",
        "./app --pin «4711» --sim-pin=«0000» PIN_CODE=«123456»",
        r#"<db><user>me</user><password>«a 1»</password><wsse:Password Type="x">«a2»</wsse:Password><token>«a3»</token></db>"#,
        "-----BEGIN PRIVATE KEY-----«\nMIIa1\n»-----END PRIVATE KEY-----",
    ] {
        let (clear, masked) = clear_and_masked(case);
        assert_eq!(mask_text(&clear), masked);
        assert_eq!(mask_text(&masked), masked);
    }
}

#[test]
fn an_argument_is_masked_to_its_end_unless_a_shell_splits_it() {
    for case in [
        "env|DB_PASSWORD=«a b;c=d -e»|./app|--token|«'two words»|--password=«x\" y»|input",
        "sh|-ec|DB_PASSWORD=«a1» ./app 100|--secret||kept",
        "make|CFLAGS=-DAPI_TOKEN=«a1» -DBLOCK=64|https://host/?key=«a1»&rows=5",
        "./app|password|«word»|rows|5",
        "curl|-H|Authorization: Basic «YTpi»|--user|me:«a b»",
    ] {
        let (clear, masked) = clear_and_masked(case);
        assert_eq!(mask_command(&Vec::from_iter(clear.split('|').map(str::to_owned))).join("|"), masked);
    }
}

#[test]
fn harmless_words_stay() {
    for text in [
        "NUM_PASSES=12 MAX_TOKENS=4096 TOKENIZERS_PARALLELISM=false KEY_BITS=2048 AUTHOR=me MONKEY=see BYPASS=cache",
        "./app --pass 2 --two-pass input --sort-key=name --key=2,2 --eos-token </s> --no-auth input --auth=none",
        "./app --password-file=/etc/pw --password-stdin input --no-password db --token --verbose -p 8 --keyframes 30",
        "clang -Rpass=loop-vectorize -fpass-plugin=a.so -Wno-pass-failed -O2 -ffile-prefix-map=/home/secret=.",
        "https://host:8080/a@b ssh://git@host/repo me@host:dir image:1.2@sha256:0a1b http://auth:80/x -u 1000:1000",
        "./scf hf_water_cc-pvdz_input.dat 0123456789abcdef0123456789abcdef key::find PWD=/home/me mysql -p runs",
        "SIG=0.0125 --sig 1e-3 PW_CUTOFF=1200 --key-distribution=zipf --token-batch 2048 --keys 100000 MAXTOKEN=4096",
        "gcc -DKEY=uint64_t -DKEY_T=long -DLOWPASS=4000 -DHOTKEY=ctrl -fexperimental-new-pass-manager a.c",
        "./app --pin 0-3 --pin cores --pin=0,2 I_MPI_PIN=1 --cpu-pin 0011 SPIN=1000 --pin-memory 4096",
        "the password hashing loop; grep password list.txt; cat /etc/passwd a1; ./bench password 1000 | sort; passwd user1",
        "echo 100 | ./app --stdin; cat key | tool --password-stdin; echo a1 | sudo -u me ./app; echo a1 | diff - /etc/passwd",
        "<key>width</key><pass>3</pass><password/>a1</b><credentials><user>me</user></credentials> vector<token> a1",
        "python -u train.py -p config -u me -p 5432 ratio=3:4@60Hz zipf -P 4 --session morning",
    ] {
        assert_eq!(mask_text(text), text);
    }
}

#[test]
fn a_variable_is_masked_by_its_name_or_within_its_value() {
    assert_eq!(mask_variable("DEPLOY_TOKEN", "a b"), MASK);
    assert_eq!(mask_variable("DATABASE_URI", "mysql://me:a1@host/db"), "mysql://me:***@host/db");
    assert_eq!(mask_variable("NUM_PASSES", "1000000"), "1000000");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_command_keeps_its_number_of_arguments(
        words in prop::collection::vec("(--token|key|-u|-p|mysql|é|://|echo |password|</?password>|[|]kinit|<<<|[=:@ \"'\\\\;x]){0,8}", 0..6)
    ) {
        prop_assert_eq!(mask_command(&words).len(), words.len());
    }
}
