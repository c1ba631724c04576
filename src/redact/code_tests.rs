//! What is code, a placeholder or prose, and what is a literal.

use super::tests::assert_masks;
use super::{MARKER, Redactor, Settings};

/// Each case as it is, with CRLF, in a diff, with line numbers and inside a JSON string.
#[track_caller]
fn assert_masks_in_every_view(cases: &[&str]) {
    let each_line = |case: &str, view: &dyn Fn(usize, &str) -> String| -> String {
        case.lines().enumerate().map(|(number, line)| view(number + 8, line)).collect()
    };
    let views = cases.iter().flat_map(|case| {
        [
            case.to_string(),
            each_line(case, &|_, line| format!("{line}\r\n")),
            each_line(case, &|_, line| format!("+{line}\n")),
            each_line(case, &|number, line| format!("{number:6}\t{line}\n")),
            serde_json::json!({ "content": case }).to_string(),
        ]
    });
    let views = Vec::from_iter(views);
    assert_masks(&Vec::from_iter(views.iter().map(String::as_str)));
}

#[test]
fn calls_and_references_pass() {
    assert_masks_in_every_view(&[
        "self.password = make_password(raw_password)",
        "def authenticate(self, request, username=None, password=None, **kwargs):",
        r#"conn_params["password"] = settings_dict["PASSWORD"]"#,
        "password = raw_password",
        "password = password",
        "self.secret = value",
        "user.password = hashed\nuser.save()",
        "connect(host, password=pw_from_vault, port=1)",
        "connect(\n    host,\n    password=given\n)",
        "    password=password,",
        r#"password = options.pop("password", None)"#,
        r#"password = os.environ.get("DB_PASSWORD", "")"#,
        r#"password = password.encode("latin1")"#,
        "password = get_random_string(30)",
        "old_password = forms.CharField(\n    attrs={\"autocomplete\": \"off-site\"},\n)",
        r#"params = {"user": user, "password": password}"#,
        "if kind == \"password\":\n    [a, b] = c",
        "if not password: return None",
        "const apiKey = process.env.API_KEY;",
        "password: config.password",
        "const { password: given } = req.body;",
        "this.password = opts.password || '';",
        r#"type={shown ? "password" : "text"}"#,
        "log('Your password: ' + given + '!')",
        "password, err := readPassword(fd)",
        "cfg.Passwd = dsn[k+1 : j]",
        r#"url.Values{"password": {password}}"#,
        "String password = (String) options.get(KEY);",
        "let password = std::env::var(\"DB_PASSWORD\")?;",
        "$password = $_POST['password'];",
        "password: ENV['DB_PASSWORD']",
        "password = var.db-password",
        "password = random_password.db-user[0].result",
        "password = azure_cluster.main.config.0.password",
        "let secret_key = buffer.read_i32::<BigEndian>()?;",
        r#"if prompt == b"Password: ":"#,
        r#""INVALID_PASSWORD": (_("Invalid password"), "error"),"#,
        r#"secret = { name = "sso", type = "opaque" }"#,
        "migrate(authToken: 'AUTH', auth: string): void;",
        "password = random_password.db.result",
        "exports.ER_NOT_VALID_PASSWORD = 1819;",
        r#"CLIENT_SECRET = "client_secret""#,
        r#"INTERNAL_RESET_SESSION_TOKEN = "_password_reset_token""#,
    ]);
}

#[test]
fn types_and_declarations_pass() {
    assert_masks_in_every_view(&[
        "password: string;",
        "password?: string | null",
        "password: str",
        "password: Optional[str] = None",
        "pub secret: Option<ClientSecret>,",
        "fn login(user: &str, password: &[u8]) {",
        "class Login(Model):\n    user: str\n    password: HiddenText",
        r#""password": {"type": "string", "minLength": 8}"#,
        "password: { type: String, required: true },",
    ]);
    assert_masks(&[
        "volumes:\n  - secret:\n      secretName: tls\n    name: a",
        "password:\n  «type: string\n  default: hunter2»",
    ]);
}

#[test]
fn placeholders_pass() {
    assert_masks_in_every_view(&[
        "API_KEY: ${{ secrets.DEPLOY_KEY }}",
        "password: {{ .Values.auth.password | b64enc | quote }}",
        r#"password: "{{ vault_password }}""#,
        "- DB_PASSWORD=${DB_PASSWORD}",
        "DB_PASSWORD: ${DB_PASSWORD:?set it}",
        r#"PASSWORD="$1""#,
        "export PGPASSWORD=$DB_PASS",
        r#"SECRET="$(cat "$file")""#,
        "SECRET=`cat secret.txt`",
        r#"mysql --password="$password" app"#,
        r#"curl -H "Authorization: Bearer $TOKEN" localhost"#,
        r#"headers["Authorization"] = f"Bearer {token}""#,
        r#"headers.Authorization = "Basic " + encoded"#,
        r#"fmt.Sprintf("user=%s password=%s", user, password)"#,
        "postgres://${USER}:${PASSWORD}@db/app",
        "api_key: <your API key>",
        "API_KEY=your_api_key_here",
        "password: ********",
        "Password: !Ref DatabasePassword",
        "password: <%= ENV['PASSWORD'] %>",
        "<password>${env.PASSWORD}</password>",
        "private_key: /etc/ssl/private/app.key",
        "existingSecret: app-database",
        r#"{"password": "", "api_key": "${API_KEY}"}"#,
    ]);
}

#[test]
fn flags_and_prose_pass() {
    assert_masks_in_every_view(&[
        "has_password: false",
        r#"{"has_password": false}"#,
        "USE_SECRET=1",
        ":param str password: the password given by the client.",
        ":type password: basestring",
        "    password: The password to sign in with.",
        "Prior authorization: required",
        "Prior authorization: not needed for this plan",
        "Authorization: pending review",
        "invalid password: too short",
        r#""wrong_password": "The password is not correct.""#,
    ]);
}

#[test]
fn a_quoted_literal_in_code_is_masked() {
    assert_masks_in_every_view(&[
        r#"self.password = "«letmein»""#,
        r#"connect(user="bob", password="«password»")"#,
        r#"conn_params["password"] = '«a b c»'"#,
        r#"password: str = "«letmein»""#,
        r#"const API_KEY: &str = "«letmein»";"#,
        r#"source.setPassword("«letmein»"); builder().password("«letmein»"); get_secret("name")"#,
        r#"password := "«letmein»""#,
        r#"var password string = "«letmein»""#,
        r#"SECRET_KEY = b"«letmein»""#,
        "SECRET_KEY = (\n    \"«one»\"\n    \"«two»\"\n)",
        r#"password = os.getenv("DB_PASSWORD", "«letmein»")"#,
        "const secret = process.env.SECRET || '«letmein»';",
        r#"let password = String::from("«letmein»");"#,
        r#"secret := []byte("«let me in»")"#,
        r#"user.password = make_password("«hunter22»")"#,
        r#"password: {{ .Values.password | default "«letmein»" }}"#,
        "DB_PASSWORD: ${DB_PASSWORD:-«letmein»}",
        r#"DB_PASSWORD="${1:-«letmein»}""#,
        "spring.datasource.password=${DB_PASSWORD:«letmein»}",
    ]);
    assert_masks(&["const secret =\n  '«letmein»';"]);
}

#[test]
fn a_bare_value_in_settings_is_masked() {
    let values = [
        "hunter2",
        "letmein",
        "secret",
        "postgres",
        "12345",
        "my_secret_password",
        "CorrectHorse",
        "correct horse battery staple",
        "open the pod bay doors",
        "correct.horse.battery",
        "Summer(2024)",
        "xK9(2$fA",
        "p@ss[word",
        "$ecr3t!",
        "$2b$12$abcdefghijk",
        "!Winter",
        "{aB3x9}k",
        "%sword",
        "<x7Kq",
        "password123",
        "dGhpcyBpcyBpdA==",
        "a1b2c3;",
        "*hunter2",
        "mañana",
    ];
    let settings = [
        "DB_PASSWORD=«@»",
        "password: «@»",
        "password = «@»",
        "db.password=«@»",
        "[db]\nuser = app\npassword = «@»",
        "db:\n  image: postgres:16\n  environment:\n    POSTGRES_PASSWORD: «@»\n    PORTS: [1, 2]",
        "if true; then\n  export DB_PASSWORD=«@»\n  run();\nfi",
    ];
    let cases =
        Vec::from_iter(settings.iter().flat_map(|it| values.map(|value| it.replace('@', value))));
    assert_masks_in_every_view(&Vec::from_iter(cases.iter().map(String::as_str)));
    assert_masks_in_every_view(&[
        "POSTGRES_PASSWORD: «password»",
        "[db]\npassword = «db_password»",
        "User(name=bob, password=«hunter2»)",
        "Server=db;Password=«letmein»;",
        "# password: «letmein»",
        "Password: «the new one is Xk29fjs»",
        "```python\nimport os\nrun()\n```\n```ini\npassword = «letmein»\n```",
    ]);
}

#[test]
fn a_value_after_its_name_with_no_separator_is_masked() {
    assert_masks_in_every_view(&[
        "mysql --password «hunter2» app",
        "tool --api-key '«a b»' --user bob",
        "command: redis-server --requirepass «letmein» --port 1",
        r#"command: ["redis-server", "--requirepass", "«letmein»"]"#,
        "ENV DB_PASSWORD «letmein»",
        "CREATE USER app WITH PASSWORD '«letmein»';",
        r#"storePassword "«letmein»""#,
        r#"#define API_KEY "«letmein»""#,
        r#"if password == "«letmein»":"#,
        "define('DB_PASSWORD', '«letmein»');",
        r#"System.setProperty("db.password", "«letmein»");"#,
        r#"os.Setenv("API_KEY", "«letmein»")"#,
    ]);
}

#[test]
fn a_name_before_something_else_passes() {
    assert_masks_in_every_view(&[
        "Use --password to sign in, or --password PASSWORD.",
        r#"login --password "$PASSWORD" --api-key $KEY --ask-password host01"#,
        "docker build --secret id=npm2,src=a --private-key key01.pem",
        r#"add_argument("--password", "-p"); option('--password', 'your word')"#,
        "ENV DB_PASSWORD ${DB_PASSWORD}",
        r#"secret "database" not found"#,
        r#"resource "random_password" "db" {"#,
        r#"fields = ("password", "email"); getattr("password", "email")"#,
        r#"req.Header.Set("Authorization", "Bearer "+token)"#,
        r#"run('ALTER USER a PASSWORD "' + given + '"')"#,
        "print('Enter the password ' if a else 'b')",
    ]);
}

#[test]
fn variants_of_a_name_are_masked() {
    assert_masks_in_every_view(&[
        "DBPASSWORD=«abc»\nDBPASS=«abc»\nDB_PASSWORD_PROD=«abc»\nDB_PASSWORD2=«abc»\nAPI_KEY_2=«abc»",
        "APP_KEY=«base64:aGVsbG8gd29ybGQgaGVsbG8gd29ybGQ=»",
        r#"char password[] = "«letmein»"; const char api_key[32] = "«letmein»";"#,
        "PASSWORD_MIN_LENGTH=12\npassword[0] = 'x';",
    ]);
}

#[test]
fn markup_comments_and_rules_around_a_name_pass() {
    assert_masks_in_every_view(&[
        r#"<label for="password">Password:</label> <input type="password">"#,
        r#"Password: <input type="password" name="p">"#,
        "<td>Password:</td><td>«letmein»</td>",
        "<b>Password:</b> «letmein»",
        "POSTGRES_PASSWORD: «hunter2»   # rotate yearly",
        "DB_PASSWORD=«hunter2 # was hunter1»",
        "permissions:\n  id-token: write # for the cloud\n  contents: read",
        "'password' => 'required|min:8',",
        "username, password = pair",
        "if (typeof this.password === 'function' || typeof password !== \"string\") {",
        "set PASSWORD=%1",
    ]);
}

#[test]
fn a_field_of_the_policy_loses_any_word_and_keeps_code() {
    let redactor =
        Redactor::new(&Settings { fields: vec!["diagnosis".into()], ..Settings::default() });
    for value in ["true", "none", "pending", "The fracture of a rib."] {
        assert_eq!(redactor.text(&format!("diagnosis: {value}")), format!("diagnosis: {MARKER}"));
    }
    let code = "self.diagnosis = read_diagnosis(row)";
    assert_eq!(redactor.text(code), code);
}

#[test]
fn tokens_and_other_spellings_are_masked_and_paging_tokens_pass() {
    assert_masks_in_every_view(&[
        "SESSION_TOKEN=«abc»\nSMTP_PASS=«abc»\nCI_JOB_TOKEN=«abc»\nMYSQL_PWD=«abc»\nENCRYPTION_KEY=«abc»",
        r#"{"sessionToken": "«abc»", "db_pass": "«abc»", "passphrase": "«abc»", "passwd": "«abc»"}"#,
        "token: «9f8a7b6c5d4e3f2a1b»\nSTRIPE_KEY=«9f8a7b6c5d4e3f2a1b»\nTOKEN=«9f8a7b6c5d4e3f2a1b»",
        "auth: { user: 'bob', pass: '«hunter22»' }",
        "Uid=sa;Pwd=«hunter22»;Database=a",
        "next_page_token=9f8a7b6c5d4e3f2a1b\nNEXT_PAGE_TOKEN=9f8a7b6c5d4e3f2a1b\npageToken: 9f8a7b6c5d4e3f2a1b",
        r#"{"nextToken": "9f8a7b6c5d4e3f2a1b", "NextContinuationToken": "a", "token": "ETH", "pass": 3}"#,
        "PWD=/home/a1b2c3\nOLDPWD=/tmp\n--- PASS: TestX509Chain2b (0.1s)\nboarding_pass: 12A34B\nBYPASS=a1b2c3d",
        "CACHE_KEY=9f8a7b6c5d4e3f2a1b\nkey: 9f8a7b6c5d4e3f2a1b\nmax_tokens: 100\ntoken: word",
    ]);
    let except =
        |name: &str| Redactor::new(&Settings { except: vec![name.into()], ..Settings::default() });
    let text = "SESSION_TOKEN=a SMTP_PASS=b";
    assert_eq!(except("session_token").text(text), "SESSION_TOKEN=a SMTP_PASS=[REDACTED]");
    assert_eq!(except("password").text(text), "SESSION_TOKEN=[REDACTED] SMTP_PASS=b");
}

#[test]
fn a_pair_that_names_a_field_loses_its_value() {
    assert_masks_in_every_view(&[
        r#"[{"name": "DB_PASSWORD", "value": "«abc»"}, {"name": "DB_USER", "value": "bob"}]"#,
        r#"[{"value": "bob", "name": "DB_USER"}, {"value": "«a}c»", "name": "DB_PASSWORD"}, {"value": "x"}]"#,
        "{\n  \"ParameterKey\": \"DBPassword\",\n  \"Type\": \"a\",\n  \"ParameterValue\": \"«abc»\"\n}",
        "env:\n- name: DB_PASSWORD\n  value: «abc»\n- name: DB_USER\n  value: bob",
        "env:\n- name: DB_PASSWORD\n  valueFrom: a\n- value: bob\n  name: DB_USER",
        r#"<add key="ApiKey" value="«abc»"/><add key="Theme" value="dark"/>"#,
        r#"<add value="dark" key="Theme"/><add value="«abc»" key="ApiKey"/><add value="b" key="A"/>"#,
        r#"<entry key="password"><string value="«abc»"/></entry><entry key="user"/>"#,
        "<name>\n  password\n</name>\n<value>«abc»</value>\n<name>\n  user\n</name>\n<value>bob</value>",
        r#"<property name="db.password">«abc»</property><property name="a">b</property>"#,
        "<name>fs.secret</name>\n<value>«abc»</value>\n<name>fs.user</name>\n<value>bob</value>",
        r#"<db user="bob" password="«abc»"/> <ns:password type="plain">«abc»</ns:password>"#,
        r#"<input name="password" value=""><label for="password">Your word</label>"#,
        "variable \"db_password\" {\n  default = \"«abc»\"\n}\nvariable \"user\" {\n  default = \"bob\"\n}",
    ]);
}

#[test]
fn a_listed_column_is_masked_in_every_row() {
    assert_masks_in_every_view(&[
        "user,password,role\nbob,«abc»,admin\nann,\"«a,\"\"b»\",user\njo,,guest\n\nafter,this,line",
        "password,user\n«abc»,bob\n«def»,ann",
        "\"User\";\"API Key\"\n\"bob\";\"«abc»\"",
        "user\tssn\nbob\t«123»",
        "user, password\nbob, «abc»",
        "Accounts:\n| User | **Password** |\n|---|:-:|\n| bob | `«abc»` |\n| ann | «a\\|b» |\nThe end.",
        "+----+----------+\n| id | password |\n+----+----------+\n|  1 | «abc»      |\n|  2 | NULL     |\n+----+----------+",
        " id | password \n----+----------\n  1 | «abc»\n(1 row)",
        "| Setting | Value |\n|---|---|\n| DB_PASSWORD | «abc» |\n| DB_USER | bob |",
        "| Name | Type |\n|---|---|\n| password | string |\n| user | string |",
        "from auth import (\n    check_password,\n    make_password,\n    user,\n)",
        "f(\n    user, password,\n    host, port,\n)",
        "id,field\n1,user\n2,password\n3,role",
    ]);
    assert_masks(&["\u{feff}password,note\n«abc»,\"two\nlines\"\n«def»,b"]);
}
