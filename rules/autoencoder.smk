LIGHT_IF_ENABLED = paths.light if study.autoencoder.enabled else []


rule autoencoder_train:
    input:
        base=paths.base,
        frames=paths.frames,
        latents=paths.latents,
        scenes=paths.scenes,
    output:
        out=directory(paths.light),
        curves=directory(fill(paths.curves, method="autoencoder")),
    params:
        **call(
            "diffusion.light:train_light",
            watch=lambda w: study.autoencoder.start and model_digest(study.autoencoder.start),
            settings=study.autoencoder.model_copy(update={"enabled": True}),
            seed=study.seed,
        ),
    log:
        f"{LOGS}/autoencoder_train/{{domain}}.log",
    threads: cpus("autoencoder_train")
    resources:
        **request("autoencoder_train"),
    conda:
        "../envs/surgsynth.yaml"
    script:
        "job.py"


rule autoencoder:
    input:
        expand(paths.light, domain=DOMAINS),
