"""Tiny random models of the pretrained families, saved as their authors save them."""

import string

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from tokenizers.processors import TemplateProcessing

SIZES = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2)
VISION = SIZES | dict(image_size=16, patch_size=4)
SIDE = dict(height=16, width=16)
MARKS = "<|vision_start|>", "<|vision_end|>"
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}:{% for c in m.content %}"
    "{% if c.type == 'image' %}IMAGE{% elif c.type == 'video' %}VIDEO"
    "{% else %}{{ c.text }}{% endif %}{% endfor %}<end>{% endfor %}"
    "{% if add_generation_prompt %}reply:{% endif %}"
)


def byte_tokenizer(**special):
    vocabulary = {c: n for n, c in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    backend = Tokenizer(models.BPE(vocabulary, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<end>", pad_token="<pad>", extra_special_tokens=special
    )


def text_config(tokenizer, **more):
    ids = dict(eos_token_id=tokenizer.eos_token_id, pad_token_id=tokenizer.pad_token_id)
    return SIZES | ids | dict(vocab_size=len(tokenizer), bos_token_id=None, **more)


def blip():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[DEC]", "?", *string.ascii_lowercase]
    words += [f"##{letter}" for letter in string.ascii_lowercase]
    tokenizer = tf.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    text = SIZES | dict(
        vocab_size=len(words),
        bos_token_id=5,
        sep_token_id=3,
        encoder_hidden_size=VISION["hidden_size"],
    )
    model = tf.BlipForQuestionAnswering(tf.BlipConfig(text_config=text, vision_config=VISION))
    return model, tf.BlipProcessor(tf.BlipImageProcessor(size=SIDE), tokenizer)


def smolvlm():
    tokenizer = byte_tokenizer(
        image_token="<image>", fake_image_token="<fake>", global_image_token="<global>"
    )
    text = text_config(tokenizer, model_type="llama", num_key_value_heads=1)
    ids = dict(image_token_id=tokenizer.image_token_id, pad_token_id=tokenizer.pad_token_id)
    config = tf.SmolVLMConfig(text_config=text, vision_config=VISION, scale_factor=2, **ids)
    sizes = dict(size=dict(longest_edge=32), max_image_size=dict(longest_edge=16))
    images, videos = tf.SmolVLMImageProcessor(**sizes), tf.SmolVLMVideoProcessor(**sizes)
    template = TEMPLATE.replace("IMAGE", "<image>")
    processor = tf.SmolVLMProcessor(images, tokenizer, videos, 4, template)
    return tf.SmolVLMForConditionalGeneration(config), processor


def qwen(family):
    tokenizer = byte_tokenizer(
        image_token="<|image_pad|>", video_token="<|video_pad|>", first="<v>"
    )
    rope = dict(rope_type="default", rope_theta=100.0, mrope_section=[2, 1, 1])
    text = text_config(tokenizer, num_key_value_heads=1, rope_parameters=rope)
    vision = dict(depth=1, hidden_size=16, num_heads=2, patch_size=4)
    vision |= {
        "Qwen2VL": dict(embed_dim=16),
        "Qwen2_5_VL": dict(out_hidden_size=16, window_size=16),
        "Qwen3VL": dict(out_hidden_size=16, intermediate_size=16, deepstack_visual_indexes=[0]),
    }[family]
    if family == "Qwen3VL":
        tokenizer.add_special_tokens(dict(extra_special_tokens=[*MARKS]), False)
        text |= dict(head_dim=8, vocab_size=len(tokenizer))
    ids = {
        f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("image", "video")
    }
    config = getattr(tf, f"{family}Config")(text_config=text, vision_config=vision, **ids)
    sizes = dict(patch_size=4, size=dict(shortest_edge=64, longest_edge=1024))
    videos, (first, last) = tf.Qwen2VLVideoProcessor(**sizes), ("<v>", "<v>")
    if family == "Qwen3VL":
        videos, (first, last) = tf.Qwen3VLVideoProcessor(**sizes), MARKS
    template = TEMPLATE.replace("IMAGE", f"{first}<|image_pad|>{last}")
    template = template.replace("VIDEO", f"{first}<|video_pad|>{last}")
    images = tf.Qwen2VLImageProcessor(**sizes)
    processor = getattr(tf, f"{family}Processor")(images, tokenizer, videos, template)
    return getattr(tf, f"{family}ForConditionalGeneration")(config), processor


def llava(onevision):
    tokenizer = byte_tokenizer(image_token="<image>", video_token="<video>")
    strategy, grid = (
        dict(vision_feature_select_strategy="full"),
        dict(image_grid_pinpoints=[[16, 32]]),
    )
    settings = strategy | dict(
        text_config=text_config(tokenizer, model_type="qwen2", num_key_value_heads=1),
        vision_config=VISION | dict(model_type="siglip_vision_model"),
        image_token_index=tokenizer.image_token_id,
    )
    template = TEMPLATE.replace("IMAGE", "<image>").replace("VIDEO", "<video>\n")
    shared = strategy | dict(tokenizer=tokenizer, chat_template=template)
    if not onevision:
        processor = tf.LlavaProcessor(tf.SiglipImageProcessor(size=SIDE), patch_size=4, **shared)
        return tf.LlavaForConditionalGeneration(tf.LlavaConfig(**settings)), processor
    config = tf.LlavaOnevisionConfig(video_token_index=tokenizer.video_token_id, **settings, **grid)
    shared |= dict(video_processor=tf.LlavaOnevisionVideoProcessor(size=SIDE), num_image_tokens=16)
    processor = tf.LlavaOnevisionProcessor(
        tf.LlavaOnevisionImageProcessor(size=SIDE, **grid), **shared
    )
    return tf.LlavaOnevisionForConditionalGeneration(config), processor


def internvl():
    marks = dict(start_image_token="<img>", end_image_token="</img>", video_token="<video>")
    tokenizer = byte_tokenizer(context_image_token="<context>", **marks)
    config = tf.InternVLConfig(
        text_config=text_config(tokenizer, model_type="qwen2", num_key_value_heads=1),
        vision_config=VISION,
        image_token_id=tokenizer.context_image_token_id,
        image_seq_length=4,
    )
    template = TEMPLATE.replace("IMAGE", "<context>\n").replace("VIDEO", "<video>\n")
    images, videos = tf.GotOcr2ImageProcessor(size=SIDE), tf.InternVLVideoProcessor(size=SIDE)
    processor = tf.InternVLProcessor(images, tokenizer, videos, 4, template)
    return tf.InternVLForConditionalGeneration(config), processor


def matcher(family):
    tokenizer = byte_tokenizer()
    end = [("<end>", tokenizer.eos_token_id)]  # CLIP reads its state there.
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing("$A <end>", special_tokens=end)
    text = text_config(tokenizer, max_position_embeddings=32)
    config = getattr(tf, f"{family}Config")(text_config=text, vision_config=VISION)
    processor = getattr(tf, f"{family}Processor")(tf.SiglipImageProcessor(size=SIDE), tokenizer)
    return getattr(tf, f"{family}Model")(config), processor


FAMILIES = {
    "blip": blip,
    "smolvlm": smolvlm,
    "talkative_smolvlm": smolvlm,  # The other ends every reply to a video at once.
    "qwen2_vl": lambda: qwen("Qwen2VL"),
    "qwen2_5_vl": lambda: qwen("Qwen2_5_VL"),
    "qwen3_vl": lambda: qwen("Qwen3VL"),
    "internvl": internvl,
    "llava_onevision": lambda: llava(True),
    "llava": lambda: llava(False),
    "siglip": lambda: matcher("Siglip"),
    "clip": lambda: matcher("CLIP"),
}


@torch.no_grad()
def write_tiny(family, folder, std=None):
    torch.manual_seed(dict(blip=3, clip=2, talkative_smolvlm=1).get(family, 0))
    model, processor = FAMILIES[family]()
    for weights in model.parameters():  # Large enough that every input changes the answer.
        if weights.ndim > 1:
            weights.normal_(std=std or (1.0 if family == "blip" else 0.4))
    if family == "blip":  # Answers should end, some sooner than others.
        model.text_decoder.cls.predictions.bias[[3, 5]] = torch.tensor([2.0, -9.0])
    elif head := model.get_output_embeddings():
        letters = processor.tokenizer.convert_tokens_to_ids([*"abcdefgh", "<end>"])
        head.weight[letters] *= 4
        model.generation_config.eos_token_id = letters[-1]
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
