//! `status` and `watch --dry-run` in Japanese. JSON, logs and errors stay in English.

use crate::code::Code;
use crate::report::SessionView;
use crate::text::shell_word;

/// The fixed words of the table. Anything else is returned as it is.
pub(super) fn word(english: &str) -> &str {
    match english {
        "NAME" => "名前",
        "KEPT" => "保持",
        "PANE" => "ペイン",
        "LINK" => "接続",
        "ACTIVITY" => "状態",
        "FOLDER" => "フォルダ",
        "DETAIL" => "詳細",
        "yes" => "はい",
        "no" => "いいえ",
        "active" => "接続中",
        "connecting" => "接続処理中",
        "reconnecting" => "再接続中",
        "failed" => "切断",
        "off" => "オフ",
        "unknown" => "不明",
        "idle" => "待機",
        "busy" => "作業中",
        "waiting" => "入力待ち",
        "down" => "停止",
        "Needs you: " => "要対応: ",
        "Paused. " => "一時停止中。",
        super::status::NO_SESSIONS => "Claude Code のセッションは見つかりませんでした。",
        super::status::NO_WATCHER => {
            "監視プロセスが動いていないため、再接続も復旧も行われません。`panekeep enable` で起動できます。"
        }
        super::status::OTHER_VERSION => {
            "監視プロセスは別のバージョンの panekeep です。`panekeep enable` で再起動してください。"
        }
        super::status::WATCHER_RUNS => "監視プロセスは動作中です",
        other => other,
    }
}

/// A sentence that holds a path, an id or an error stays in English, so that none of that is lost.
pub(super) fn detail(session: &SessionView) -> String {
    let sentence = match session.reason {
        Code::Connected => "接続済みと報告されています。",
        Code::Connecting => "Claude Code が接続しています。",
        Code::Reconnecting => "Claude Code が自分で再接続しています。",
        Code::Offline => "ネットワークの回復を待っています。",
        Code::ServiceDown => "サービスがエラーを返しています。回復しだい再接続します。",
        Code::LinkDisabled => {
            "再起動するまで接続できません。保持 (`panekeep keep NAME`) されていれば、空きしだい再起動します。"
        }
        Code::MaybeDraft => "入力候補か下書きかを確認してから入力します。",
        Code::OtherWatcher => "この tmux サーバーには別の panekeep が入力します。",
        Code::KeyBindings => "keybindings.json に必要なキーがありません。",
        Code::CommandReplaced => {
            "/remote-control と同名のコマンドかスキルがあります。名前を変えてください。"
        }
        Code::Settling => "長い中断のあと、Claude Code が自分で戻るのを待っています。",
        Code::NeverOn => "Remote Control はオンになっていません。",
        Code::TurnedOff => "Remote Control はあなたがオフにしたので、そのままにします。",
        Code::LinkUnknown => "Remote Control の状態がわかりません。",
        Code::Paused => "一時停止中です。`panekeep unpause NAME` で再開します。",
        Code::WindDown => "古い接続の終了処理が済みしだい、再接続します。",
        Code::Lost => "通知なしに接続が切れました。まもなく再接続します。",
        Code::Cooldown => {
            "少し前に試したばかりです。すぐ試すには `panekeep rearm NAME` を実行してください。"
        }
        Code::GaveUp => {
            "何度か試しても戻りません。ペインの通知を確認し、`panekeep rearm NAME` を実行してください。"
        }
        Code::Rearming => "/remote-control で再接続しています。",
        Code::Cycling => "いったん切断してから接続し直しています。",
        Code::TakenOver => "別の接続に引き継がれました。`panekeep rearm NAME` で取り戻せます。",
        Code::EndedElsewhere => {
            "別の端末で終了またはアーカイブされました。`panekeep rearm NAME` で再開できます。"
        }
        Code::AccountChanged => {
            "アカウントが変わりました。`panekeep rearm NAME` で新しいアカウントに接続します。"
        }
        Code::NeedsLogin => "このセッションで /login を実行してください。",
        Code::Barred => "プラン、ポリシー、または設定により Remote Control を使えません。",
        Code::NoReason | Code::UnknownReason => {
            "原因不明の切断です。ペインを確認するか、`panekeep rearm NAME` を実行してください。"
        }
        Code::Declined => {
            "Remote Control の有効化が断られました。`panekeep rearm NAME` で有効にできます。"
        }
        Code::Stranded => "再接続が途中で止まりました。ペインの入力やダイアログを閉じてください。",
        Code::Frozen => "応答がないまま止まっています。Esc を押すか、再起動してください。",
        Code::Draft | Code::Stash => "下書きがあります。送信するか消してください。",
        Code::Dialog => "ダイアログが開いています。回答するか閉じてください。",
        Code::Busy | Code::BackgroundAgent => "作業が終わるのを待っています。",
        Code::ShellMode => "シェルモード (!) です。Backspace で抜けてください。",
        Code::FocusElsewhere => "フォーカスが入力欄にありません。",
        Code::ScrolledBack => "会話がスクロールされています。末尾に戻ってください。",
        Code::CopyMode => "ペインがコピーモードです。q で抜けてください。",
        Code::InputOff => "ペインの入力が無効です。`tmux select-pane -e` で有効にできます。",
        Code::NotForeground => "Claude Code が中断されています。ペインで `fg` を実行してください。",
        Code::PersonTyping => "キー入力が止まるのを待っています。",
        Code::TooSmall => "ペインが小さすぎます。広げてください。",
        Code::Unreadable => "画面を読み取れないため、何も入力しません。",
        Code::DeadPane | Code::Exited => "Claude Code は終了しています。",
        Code::OutsideTmux => "tmux の外で動いているため、再接続できません。",
        Code::MessageBlocked => "開いたままのメニューがメッセージを止めています。閉じてください。",
        Code::ClosingMenu => "開いたままのメニューを閉じています。",
        Code::SignedOut => {
            "サインインが拒否されました。このセッションで /login を実行してください。"
        }
        Code::OutOfView => "会話はバックグラウンドに移り、ペインには表示されていません。",
        Code::OutOfReach => {
            "接続が切れていますが、panekeep は入力できません。そこで /remote-control を実行してください。"
        }
        Code::Starting | Code::Reviving => "起動しています。",
        Code::Stopped => "停止中です。`panekeep start NAME` で再開します。",
        Code::StartupDialog => {
            "起動時の質問で止まっています。`panekeep attach NAME` で回答してください。"
        }
        _ => return session.detail.clone(),
    };
    sentence.replace("NAME", &shell_word(&session.name))
}
