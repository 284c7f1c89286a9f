"""Asking for images and speech, and saving and showing what comes back."""

import base64
import json
import wave

import pytest
from google.genai import types

from google_interactions import AudioDelta, CapabilityError, Media, RequestError, Text, dumps, loads
from google_interactions_testing import Raw, Say
from wire import completed, delta, events, start, stop

SAMPLES = bytes(range(16))
SAMPLES_64 = base64.b64encode(SAMPLES).decode()
DIALOGUE = [Text.spoken("Hi", speaker="Ann", style="warm"), Text.spoken("Yo", speaker="Bob")]
SPEAKERS = {"Ann": "Kore", "Bob": "Puck"}


def body(client, dialect="google_interactions", input="Hi", **options):
    return json.loads(client.model("m", dialect=dialect).prepare(input, **options).body)


def generation_config(client, input="Hi", **options):
    """The official SDK's types refuse any field that they do not know."""
    sent = body(client, "google_genai", input, **options)
    return types.GenerateContentConfig.model_validate(sent["generationConfig"])


def test_image_options(client):
    options = {"aspect_ratio": "16:9", "image_size": "2K"}
    image = {"type": "image", **options}
    assert body(client, **options)["response_format"] == image
    both = body(client, modalities=["text", "image"], **options)
    assert both["response_format"] == [{"type": "text"}, image] and "generation_config" not in both
    config = generation_config(client, **options)
    assert config.response_modalities == ["IMAGE"]
    assert config.image_config == types.ImageConfig(**options)


def test_one_voice(client):
    sent = body(client, voice="Kore", seed=1)
    assert sent["response_format"] == {"type": "audio"}
    assert sent["generation_config"] == {"speech_config": [{"voice": "Kore"}], "seed": 1}
    config = generation_config(client, voice="Kore")
    assert config.response_modalities == ["AUDIO"]
    assert config.speech_config.voice_config.prebuilt_voice_config.voice_name == "Kore"


def test_a_dialogue(client):
    sent = body(client, input=DIALOGUE, speakers=SPEAKERS)
    assert sent["generation_config"]["speech_config"][1] == {"speaker": "Bob", "voice": "Puck"}
    note = {"type": "speech_metadata", "speaker": "Bob"}
    assert sent["input"][0]["content"][1] == {"type": "text", "text": "Yo", "annotations": [note]}

    several = generation_config(client, speakers=SPEAKERS).speech_config.multi_speaker_voice_config
    assert [each.speaker for each in several.speaker_voice_configs] == ["Ann", "Bob"]
    [content] = body(client, "google_genai", DIALOGUE, speakers=SPEAKERS)["contents"]
    first = types.Content.model_validate(content).parts[0].speech_metadata
    assert (first.speaker, first.style) == ("Ann", "warm")


def test_a_redacted_line_keeps_its_speaker():
    assert DIALOGUE[1].map_text(str.upper) == Text.spoken("YO", speaker="Bob")


def test_extra_may_set_what_no_option_has_set(client):
    extra = {"response_format": {"type": "audio"}, "generation_config": {"speech_config": []}}
    assert body(client, extra=extra)["response_format"] == {"type": "audio"}
    with pytest.raises(RequestError, match="collides"):
        body(client, extra=extra, voice="Kore")
    language = {"generationConfig": {"speechConfig": {"languageCode": "nb"}}}
    speech = generation_config(client, voice="Kore", extra=language).speech_config
    assert speech.language_code == "nb" and speech.voice_config


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"aspect_ratio": "wide"}, "16:9"),
        ({"image_size": "1k"}, "1K"),
        ({"modalities": "image"}, "a list"),
        ({"speakers": ["Ann"]}, "a dict"),
        ({"voice": "Kore", "speakers": SPEAKERS}, "not both"),
        ({"voice": "Kore", "modalities": ["text"]}, "needs 'audio'"),
        ({"image_size": "1K", "output": {"type": "object"}}, "needs 'text'"),
    ],
)
def test_bad_options_are_explained(client, options, cause):
    with pytest.raises(RequestError, match=cause):
        body(client, **options)


def test_profiles_know_which_models_make_what(client):
    client.model("gemini-3.1-flash-image").prepare("Hi", aspect_ratio="1:1")
    client.model("gemini-3.8-flash-tts").prepare("Hi", voice="Kore")
    with pytest.raises(CapabilityError, match="image_output"):
        client.model("gemini-3.6-flash").prepare("Hi", aspect_ratio="1:1")
    with pytest.raises(CapabilityError, match="audio_output"):
        client.model("gemini-3.1-flash-image").prepare("Hi", voice="Kore")


PCM_BLOCK = {"type": "audio", "mime_type": "audio/l16", "sample_rate": 16000, "channels": 2}
PCM_PART = {"mimeType": "audio/L16;codec=pcm;rate=16000"}


@pytest.mark.parametrize(
    ("dialect", "step", "channels"),
    [
        (
            "google_interactions",
            {"type": "model_output", "content": [PCM_BLOCK | {"data": SAMPLES_64}]},
            2,
        ),
        ("google_genai", {"inlineData": PCM_PART | {"data": SAMPLES_64}}, 1),
    ],
)
def test_raw_speech_is_saved_as_wav(gemini, client, stream, tmp_path, dialect, step, channels):
    gemini.script(Say(steps=[step]))
    reply = client.model("m", dialect=dialect).generate("Hi", voice="Kore", stream=stream)
    [speech] = loads(dumps(reply)).media
    with wave.open(str(speech.save(tmp_path / f"a{speech.suffix}"))) as sound:
        assert (sound.getframerate(), sound.getnchannels()) == (16000, channels)
        assert (sound.getsampwidth(), sound.readframes(100)) == (2, SAMPLES)
    assert speech.suffix == ".wav"


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
def test_the_emulator_can_be_told_to_make_media(gemini, client, stream, dialect):
    image = Media.from_bytes(SAMPLES, "image/png")
    sound = Media.from_bytes(SAMPLES, "audio/l16", sample_rate=8000, channels=2)
    gemini.script(Say("Here.", media=[image, sound]), "Again.")
    model = client.model("m", dialect=dialect)
    reply = model.generate("Hi", stream=stream)
    assert [each.playable() for each in reply.media] == [image, sound.playable()]
    assert model.generate("More", continuation=reply.continuation).text == "Again."


def test_other_media_is_saved_as_it_is(tmp_path):
    image = Media.from_bytes(SAMPLES, "image/jpeg")
    assert (image.suffix, image.save(str(tmp_path / "a.jpg")).read_bytes()) == (".jpg", SAMPLES)
    with pytest.raises(RequestError, match="only a URI"):
        Media.from_uri("https://example.com/a.jpg").save(tmp_path / "a.jpg")
    assert (tmp_path / "a.jpg").read_bytes() == SAMPLES


def test_media_in_a_notebook():
    assert Media.from_bytes(SAMPLES, "image/png")._repr_mimebundle_()["image/png"] == SAMPLES_64
    player = Media.from_bytes(SAMPLES, "audio/l16")._repr_mimebundle_()["text/html"]
    assert player.startswith('<audio controls src="data:audio/wav;base64,UklGR')
    odd = Media.from_bytes(SAMPLES, 'image/"><b>')._repr_mimebundle_()["text/html"]
    assert "<b>" not in odd
    assert list(Media.from_uri("https://example.com/a.png")._repr_mimebundle_()) == ["text/plain"]


def test_a_reply_in_a_notebook_keeps_its_text_as_text(gemini, model):
    image = {"type": "image", "mime_type": "image/png", "data": SAMPLES_64}
    gemini.script(Say("<script>", steps=[{"type": "model_output", "content": [image]}]))
    page = model.generate("Hi")._repr_html_()
    assert "&lt;script&gt;" in page and f'<img src="data:image/png;base64,{SAMPLES_64}"' in page


def test_streamed_speech_arrives_as_events(gemini, client):
    first = {key: value for key, value in PCM_BLOCK.items() if key != "type"}
    pieces = [delta(0, "audio", data="AAE=", **first), delta(0, "audio", data="AgM=")]
    gemini.script(events(start(0, "model_output"), *pieces, stop(0), completed()))
    stream = client.model("m").stream("Hi", voice="Kore")
    assert list(stream) == [AudioDelta(data, "audio/l16", 16000, 2) for data in (b"\0\1", b"\2\3")]
    assert [media.data for media in stream.reply().media] == [b"\0\1\2\3"]

    gemini.script(Say(steps=[{"inlineData": PCM_PART | {"data": x}} for x in ("AAE=", "AgM=")]))
    stream = client.model("m", dialect="google_genai").stream("Hi", voice="Kore")
    heard = [(event.data, event.sample_rate, event.channels) for event in stream]
    assert heard == [(b"\0\1", 16000, 1), (b"\2\3", 16000, 1)]
    assert [media.data for media in stream.reply().media] == [b"\0\1\2\3"]


def test_recorded_speech(gemini, client, recordings, tmp_path):
    [recorded] = (recordings / "captures-more" / "pydantic-speech-stream").glob("response*")
    gemini.script(Raw(recorded.read_bytes()))
    stream = client.model("gemini-3.8-flash-tts").stream("Hi", modalities=["audio"])
    pieces = [event.data for event in stream]
    with wave.open(str(stream.reply().media[0].save(tmp_path / "a.wav"))) as sound:
        assert (len(pieces), sound.getframerate(), sound.getnchannels()) == (3, 24000, 1)
        assert sound.readframes(1000) == b"".join(pieces)
