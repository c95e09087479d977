// Everything that the page says, in English and Chinese. Each {} takes a value.
const WORDS = {
  otherLanguage: ["中文", "English"],
  healthy: ["All cameras watching", "所有摄像头正常"],
  named: ["{}: {}", "{}：{}"],
  offline: ["No connection to the device", "无法连接设备"],
  failed: ["That did not work. Try again.", "操作失败，请重试。"],
  stale: ["This could not be brought up to date.", "暂时无法更新。"],
  problems: ["Not working as it should: {}", "部分功能异常：{}"],
  starting: ["Starting", "正在启动"],
  preparing: ["Preparing the model", "正在准备模型"],
  watching: ["Watching", "监测中"],
  degraded: ["Degraded", "降级运行"],
  fault: ["Not watching", "故障，未在监测"],
  ended: ["Ended", "已结束"],
  alerting: ["Alert", "警报"],
  alert: ["Alert: {}", "警报：{}"],
  noRule: ["No rule: this camera never alerts", "没有规则，不会报警"],
  framesPerSecond: ["{} frames/s", "{} 帧/秒"],

  logIn: ["Log in", "登录"],
  logOut: ["Log out", "退出"],
  password: ["Password", "密码"],
  wrongPassword: ["Wrong password.", "密码错误。"],
  lockedOut: ["Too many wrong passwords. Wait a minute.", "错误次数过多，请一分钟后再试。"],
  loginForSign: ["This screen will show only the door sign, and cannot change anything.", "此屏幕将只显示门口提示，不能修改任何设置。"],

  mute: ["Mute", "静音"],
  minutes5: ["For 5 minutes", "5 分钟"],
  minutes15: ["For 15 minutes", "15 分钟"],
  minutes60: ["For an hour", "1 小时"],
  muted: ["Muted {} · Unmute", "已静音 {} · 取消"],

  doorSign: ["Sign", "提示屏"],
  welcome: ["Welcome", "欢迎"],
  thanks: ["Thank you", "谢谢配合"],
  out_of_service: ["Out of service", "暂停服务"],
  lockToSign: ["Lock this screen to the sign", "将此屏幕锁定为提示屏"],
  endSign: ["End the sign? It will need the password again.", "退出提示屏？再次使用需要输入密码。"],
  close: ["Close", "关闭"],

  today: ["Compliance today", "今日合规率"],
  seen: ["Seen", "出现"],
  seenCount: ["{} seen", "出现 {}"],
  compliant: ["Complied", "合规"],
  corrected: ["Put it right", "已改正"],
  not_compliant: ["Did not comply", "不合规"],
  compliance_percent: ["Compliance", "合规率"],
  outcomes: ["{} complied, {} put it right, {} did not", "合规 {}，已改正 {}，不合规 {}"],
  nobody: ["No rule has applied to anyone yet.", "还没有人适用任何规则。"],
  whatIsCounted: [
    "Each person counts once, and only inside a rule's zone and hours. Someone who breaks a rule and then puts it right makes an event, but counts as complying.",
    "每人只计一次，且只统计规则区域和时间段内的人。先违规后改正的人会产生事件，但计入合规率。",
  ],
  crossings: ["{}: {} in, {} out", "{}：进 {}，出 {}"],
  report: ["Report", "报表"],
  span: ["People by day, from {} to {}.", "每日人数，{} 至 {}。"],
  moreInCsv: [" The CSV has every row.", "完整数据请下载 CSV。"],
  total: ["Total", "合计"],
  lines: ["Lines", "计数线"],

  events: ["Events", "事件"],
  noEvents: ["No events.", "暂无事件。"],
  camera: ["Camera", "摄像头"],
  eventsOfRule: ["Events of rule", "事件所属规则"],
  day: ["Day", "日期"],
  from: ["From", "开始日期"],
  to: ["To", "结束日期"],
  badDay: ["Check the two dates.", "请检查开始和结束日期。"],
  all: ["All", "全部"],
  more: ["Show more", "显示更多"],
  download: ["Download CSV", "下载 CSV"],
  wrong: ["Wrong", "误报"],
  delete: ["Delete", "删除"],
  confirmDelete: ["Delete this event and its pictures for good?", "永久删除此事件及其图像？"],

  rules: ["Rules", "规则"],
  rulesOf: ["Rules of {}", "{} 的规则"],
  rule: ["Rule", "规则"],
  line: ["Line", "计数线"],
  addRule: ["Add a rule", "添加规则"],
  addLine: ["Add a line", "添加计数线"],
  remove: ["Remove from this camera", "从此摄像头移除"],
  name: ["Name", "名称"],
  labels: ["Labels", "类别"],
  alertLabels: ["Alert on", "报警类别"],
  countLabels: ["Count (all, if none is ticked)", "计数类别（不选即全部）"],
  onCameras: ["Cameras (all, if none is ticked)", "摄像头（不选即全部）"],
  onDays: ["Days (all, if none is ticked)", "星期（不选即每天）"],
  hours: ["Hours", "时间段"],
  hoursHint: ["Always, or such as 08:00-18:00", "全天，或如 08:00-18:00"],
  message: ["What the sign says", "提示屏文字"],
  advanced: ["More", "更多"],
  dwell_seconds: ["Must stay (seconds)", "需停留（秒）"],
  cooldown_seconds: ["Pause after an event (seconds)", "事件后暂停（秒）"],
  min_score: ["Confidence (0 to 1)", "置信度（0 到 1）"],
  anchor: ["Point that is tested", "判定位置"],
  centre: ["Centre", "中心"],
  bottom: ["Feet", "脚部"],
  top: ["Top", "顶部"],
  crosses: ["Only on crossing", "仅在越过此线时"],
  direction: ["Direction", "方向"],
  both: ["Both", "双向"],
  in: ["In", "进"],
  out: ["Out", "出"],
  zone: ["Zone", "区域"],
  points: ["Line", "计数线"],
  zoneHelp: ["Click to add corners, and drag to move. With no zone, the whole picture counts.", "点击添加顶点，拖动可调整。不画区域则为整个画面。"],
  lineHelp: ["Click its two ends, and drag to move them. The arrow points in.", "点击两个端点，拖动可调整。箭头方向为“进”。"],
  undo: ["Undo", "撤销"],
  clear: ["Clear", "清除"],
  save: ["Save", "保存"],
  cancel: ["Cancel", "取消"],
  reload: ["Load again", "重新载入"],
  reset: ["Reset to the file's", "恢复为配置文件"],
  confirmReset: ["Undo every edit made on this page, for all cameras?", "撤销在页面上对所有摄像头所做的全部修改？"],
  mon: ["Mon", "一"], tue: ["Tue", "二"], wed: ["Wed", "三"], thu: ["Thu", "四"], fri: ["Fri", "五"], sat: ["Sat", "六"], sun: ["Sun", "日"],
};

let current = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export const language = () => current;

export const say = (key, ...values) => (WORDS[key]?.[current === "zh" ? 1 : 0] ?? key).replace(/\{\}/g, () => values.shift());

export function translate(root = document) {
  document.documentElement.lang = current;
  for (const element of root.querySelectorAll("[data-text]")) element.textContent = say(element.dataset.text);
  for (const element of root.querySelectorAll("[data-label]")) element.ariaLabel = say(element.dataset.label);
}

export function switchLanguage() {
  current = current === "zh" ? "en" : "zh";
  localStorage.setItem("language", current);
  translate();
}
