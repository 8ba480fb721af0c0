from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("chatkit_django", "0001_initial"), ("host", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Bookmark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("session", models.ForeignKey(on_delete=models.CASCADE, to="chatkit_django.session")),
            ],
        ),
    ]
