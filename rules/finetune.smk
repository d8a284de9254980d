rule finetune_latents:
    input:
        frames=paths.frames,
        base=paths.base,
    output:
        out=directory(paths.latents),
    params:
        **call(
            "diffusion.latents:encode_frames",
            base_name=model_title(study.base),
            prompt=lambda w: plan[w].prompt,
            prompt_per_video=study.finetune.prompt_per_video,
            mirror=study.finetune.mirror,
        ),
    log:
        f"{LOGS}/finetune_latents/{{domain}}.log",
    threads: cpus("finetune_latents")
    priority: FIRST
    resources:
        **request("finetune_latents"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule finetune_train:
    input:
        base=paths.base,
        latents=paths.latents,
    output:
        out=directory(paths.teacher),
        curves=directory(fill(paths.curves, method="finetune")),
    params:
        **call("diffusion.finetune:finetune", settings=study.finetune, seed=study.seed),
    log:
        f"{LOGS}/finetune_train/{{domain}}.log",
    threads: cpus("finetune_train")
    priority: FIRST
    resources:
        **request("finetune_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule finetune:
    input:
        expand(paths.teacher, domain=DOMAINS),
