"""VDEC for the pyACL stand-in. FFmpeg decodes, and three frames are always held back.

Callbacks come only inside process_report, so a channel that outlives that thread hangs. The file
that STAND_IN_VDEC names may come to say stall, corrupt or crash; or wrong, from the start.
"""

import os
import queue
import signal
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np

HELD_FRAMES = 3


def fault():
    with suppress(OSError):
        return Path(os.environ.get("STAND_IN_VDEC", "")).read_text()
    return ""


def install(acl):
    live, need, reports, threads = acl._live, acl._need, queue.Queue(), {}

    def start_thread(function, arguments):
        thread = threading.Thread(target=function, args=(arguments,), daemon=True)
        thread.start()
        threads[thread.ident] = thread
        return thread.ident, 0

    def process_report(milliseconds):
        with suppress(queue.Empty):
            callback, *arguments = reports.get(timeout=milliseconds / 1000)
            callback(*arguments)
            reports.task_done()

    @acl._refusing
    def create_channel(handle):
        import av

        channel = live[handle]
        need(0 <= channel.channel_id < 256 and channel.thread_id in threads, "id or thread")
        need(min(channel.out_pic_width, channel.out_pic_height) >= 128, "under 128x128")
        channel.codec = av.CodecContext.create("h264" if channel.entype else "hevc", "r")
        channel.codec.thread_count = 1
        channel.sent, channel.held, channel.count = {}, deque(), 0

    def hand_over(channel, frames, keep):
        channel.held.extend(frames)
        while len(channel.held) > keep:
            frame = channel.held.popleft()
            stream, picture, ticket = channel.sent.pop(frame.pts)
            need(live[stream].data in live, "the packet was freed before its callback")
            if picture:
                described = live[picture]
                is_fit = (frame.width, frame.height) == (described.width, described.height)
                described.ret_code = int(fault() == "corrupt" or not is_fit)
                if is_fit:
                    write(frame, described)
            reports.put((channel.callback, stream, picture, ticket))

    def write(frame, picture):
        luma, chroma = acl._planes(picture, picture.width_stride, picture.height_stride)
        y, u, v = (
            np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[
                : plane.height, : plane.width
            ]
            for plane in frame.planes
        )
        luma[: len(y), : y.shape[1]] = y[::-1] if fault() == "wrong" else y
        chroma[: len(u), : u.shape[1]] = np.dstack((u, v))

    @acl._refusing
    def vdec_send_frame(handle, stream, picture, config, ticket):
        import av

        channel, described = live[handle], live[stream]
        data = live[described.data].memory[: described.size].tobytes()
        need(data.lstrip(b"\0")[:1] == b"\1", "not Annex B")
        need(channel.count or b"\0\0\1\x67" in data or b"\0\0\1\x42" in data, "no SPS at the start")
        if picture:
            acl._check_picture(live[picture])
        if fault() == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        packet = av.Packet(data)
        channel.count = packet.pts = channel.count + 1
        channel.sent[packet.pts] = stream, picture, ticket
        acl._made["decoded" if picture else "skipped"] += 1
        if fault() != "stall":
            hand_over(channel, channel.codec.decode(packet), HELD_FRAMES)

    @acl._refusing
    def destroy_channel(handle):
        hand_over(live[handle], live[handle].codec.decode(None), 0)
        while live[handle].sent:
            time.sleep(1)
        reports.join()

    acl.util = acl.SimpleNamespace(
        start_thread=start_thread, stop_thread=lambda number: threads.pop(number).join()
    )
    vars(acl.rt).update(set_context=lambda context: 0, process_report=process_report)
    fields = "channel_id thread_id callback entype out_pic_format out_pic_width out_pic_height"
    vars(acl.media).update(
        {f"vdec_set_channel_desc_{field}": acl._setter(field) for field in fields.split()},
        vdec_create_channel_desc=lambda: acl._make("decoder"),
        vdec_destroy_channel_desc=acl._destroyer("decoder"),
        vdec_create_channel=create_channel,
        vdec_destroy_channel=destroy_channel,
        vdec_send_frame=vdec_send_frame,
        vdec_send_skipped_frame=lambda ch, s, config, obj: vdec_send_frame(ch, s, 0, config, obj),
        dvpp_create_stream_desc=lambda: acl._make("packet"),
        dvpp_destroy_stream_desc=acl._destroyer("packet"),
        dvpp_set_stream_desc_data=acl._setter("data"),
        dvpp_set_stream_desc_size=acl._setter("size"),
        dvpp_get_pic_desc_ret_code=lambda handle: live[handle].ret_code,
    )
