"""The app's messages in Chinese, for the page. A phrase that is not here stays in English."""

from __future__ import annotations

import re

PHRASES = {
    # Cameras
    "No pictures are coming from the camera.": "摄像头没有画面。",
    "Pictures are coming, but none can be analysed.": "有画面传来，但都无法分析。",
    "The picture is black. Check the lens and the light.": "画面全黑。请检查镜头和照明。",
    "The picture is dazzled. Turn the camera away from the light.": "画面过曝。请避开强光。",
    "The picture has no detail. Check that the lens is not covered.": "镜头可能被遮挡。",
    "The picture is blurred. Clean the lens, and check its focus.": "画面模糊。请擦镜头并对焦。",
    "The picture is frozen. Restart the camera.": "画面卡住不动。请重启摄像头。",
    "Cannot open camera ": "无法打开摄像头 ",
    "Cannot open ": "无法打开 ",
    "no answer. Check its power and the network": "没有响应。请检查电源和网络",
    "it refused the login. Check the user name and the password": "登录被拒绝。请检查用户名和密码",
    "it has no such path. Check the part of the address after the host": "路径不存在。请检查地址",
    "no answer on that port. Check the port, and that the stream is on": (
        "该端口没有响应。请检查端口，并确认视频流已开启"
    ),
    "TLS failed on that port. Check the port and the scheme": "TLS 连接失败。请检查端口和协议",
    "no computer has that name. Check the host": "找不到该主机。请检查主机名",
    "what it sends is not video. Check the address": "收到的不是视频。请检查地址",
    ". Check the address and the network": "。请检查地址和网络",
    " has stopped sending pictures.": " 已停止发送画面。",
    " sends no video.": " 没有发送视频。",
    " sends data, but no picture decodes from it. Check its codec, and that it sends a key frame "
    "within ": " 的数据无法解码。请检查编码格式，并确认关键帧间隔不超过 ",
    "Its video is in a format that cannot be decoded. Use H.264.": "视频无法解码。请改用 H.264。",
    "The certificate of ": "证书有问题：",
    ". If it is the camera's own, trust it with this key for the camera: ": (
        "。如果这是摄像头自己的证书，请为它添加配置："
    ),
    "There is no camera at ": "此处没有摄像头：",
    "Camera ": "摄像头 ",
    " has stopped. Check its cable.": " 已停止。请检查连线。",
    " gives no pictures. ": " 没有画面。",
    "This user may not open ": "当前用户无权打开 ",
    ". Add it to the group 'video', and log in again.": "。请将其加入 video 组后重新登录。",
    "Another program may be using it, or it is a camera's metadata device, not its picture.": (
        "可能有其他程序正在使用它，或者它只是摄像头的元数据设备。"
    ),
    "Fewer than ": "每秒能分析的画面少于 ",
    " frames a second can be analysed, so someone walking past may be missed. Raise the camera's "
    "frame rate or the model's per_second, or give this computer less to do.": (
        " 帧，可能漏掉经过的人。请提高摄像头帧率或模型的 per_second，或减轻设备负载。"
    ),
    # Models and outputs
    "The model ": "模型 ",
    " has stopped answering.": " 已停止响应。",
    "It is stuck.": "已卡住。",
    "The disk is nearly full, so snapshots go.": "磁盘将满，不再保留快照。",
    "Cannot write to pin ": "无法写入引脚 ",
    "Cannot write ": "无法写入 ",
    " Events are kept until it answers.": " 事件会保留到对方恢复响应。",
    "The broker at ": "MQTT 服务器 ",
    "has gone away": "已断开",
    "cannot be reached, or failed its TLS check": "无法连接，或未通过 TLS 校验",
    "The webhook at ": "Webhook ",
    " did not take a notification. ": " 没有接收通知。",
    "The file's rules were not taken. ": "未采用配置文件中的规则。",
    "An edit from the page no longer fits, and does not apply. ": "页面上的一项修改已不适用。",
    # Rules
    "Someone else has changed the rules. Load them again.": "规则已被其他人修改。请重新载入。",
    "Rule '": "规则 '",
    "Line '": "计数线 '",
    ": there is no '": "：不存在 '",
    "Did you mean '": "是否想填 '",
    "Choose from: ": "可选：",
    "'. Give each a name of its own.": "'。名称不能重复。",
    "' is not a span of the day, such as 08:00-18:00": "' 不是有效的时间段，例如 08:00-18:00",
    "a zone needs three or more corners that are not in one line": "区域至少需要三个不共线的顶点",
    "a line needs two different points": "计数线需要两个不同的端点",
    "this needs a value": "此项必填",
}
_ANY_PHRASE = re.compile("|".join(map(re.escape, sorted(PHRASES, key=len, reverse=True))))


def translated(text: str, language: str | None) -> str:
    return _ANY_PHRASE.sub(lambda found: PHRASES[found[0]], text) if language == "zh" else text
