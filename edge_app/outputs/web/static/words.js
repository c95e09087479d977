// Everything that the page says, in English and Chinese.
const WORDS = {
  otherLanguage: ["中文", "English"],
  healthy: ["All cameras watching", "所有摄像头正常"],
  unhealthy: ["Needs attention", "需要处理"],
  offline: ["No connection to the device", "无法连接设备"],
  degraded: ["Degraded", "降级运行"],
  problems: ["Not working as it should: ", "部分功能异常："],
  starting: ["Starting", "正在启动"],
  preparing: ["Preparing the model", "正在准备模型"],
  watching: ["Watching", "监测中"],
  fault: ["Fault: not watching", "故障：未在监测"],
  ended: ["Ended", "已结束"],
  alert: ["Alert: ", "警报："],
  framesPerSecond: [" frames/s", " 帧/秒"],
  today: ["Compliance today", "今日合规率"],
  compliant: ["compliant", "合规"],
  notCompliant: ["not compliant", "不合规"],
  nobody: ["Nobody has been counted yet.", "暂无统计。"],
  events: ["Events", "事件"],
  noEvents: ["No events.", "暂无事件。"],
  camera: ["Camera", "摄像头"],
  rule: ["Rule", "规则"],
  day: ["Day", "日期"],
  all: ["All", "全部"],
  more: ["Show more", "显示更多"],
  download: ["Download CSV", "下载 CSV"],
  drawZone: ["Draw a zone", "绘制区域"],
  zoneHelp: [
    "Click three or more corners, then copy the rule into your configuration file.",
    "点击至少三个顶点，然后将规则复制到配置文件中。",
  ],
  undo: ["Undo", "撤销"],
  close: ["Close", "关闭"],
  doorSign: ["Door sign", "门口提示屏"],
  welcome: ["Welcome", "欢迎"],
  thanks: ["Thank you", "谢谢配合"],
  wearMask: ["Please put on a mask", "请佩戴口罩"],
};

let language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export const say = (key) => WORDS[key][language === "zh" ? 1 : 0];

export function translate() {
  document.documentElement.lang = language;
  for (const element of document.querySelectorAll("[data-text]")) {
    element.textContent = say(element.dataset.text);
  }
}

export function switchLanguage() {
  language = language === "zh" ? "en" : "zh";
  localStorage.setItem("language", language);
  translate();
}
